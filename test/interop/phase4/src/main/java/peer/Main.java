package peer;

import com.google.gson.FieldNamingPolicy;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import com.helger.http.header.HttpHeaderMap;
import com.helger.phase4.CAS4Version;
import com.helger.phase4.wss.WSSConfigManager;
import com.helger.scope.mgr.ScopeManager;
import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.net.InetSocketAddress;
import java.nio.charset.StandardCharsets;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.slf4j.LoggerFactory;

/**
 * phase4 as a test's partner. Prints its port and phase4's version, then serves /as4/NAME and
 * /control/NAME/OPERATION on loopback until standard input ends.
 */
public final class Main {
  @SuppressWarnings("PMD.AvoidUsingHardCodedIP") // A name would need resolving, which is off.
  static final String LOOPBACK = "127.0.0.1";

  private final Gson json =
      new GsonBuilder().setFieldNamingPolicy(FieldNamingPolicy.LOWER_CASE_WITH_UNDERSCORES).create();
  private final Map<String, Endpoint> endpoints = new ConcurrentHashMap<>();

  private Main() {}

  public static void main(String[] args) throws IOException {
    // With an empty hosts file no name resolves, so no schema, CRL or OCSP address can be reached.
    System.setProperty("jdk.net.hosts.file", "/dev/null");
    System.setProperty("sun.net.httpserver.nodelay", "true");
    System.getProperties().putIfAbsent("org.slf4j.simpleLogger.defaultLogLevel", "error");
    // Santuario warns about every attachment that it digests.
    Logger.getLogger("").setLevel(Level.SEVERE);
    ScopeManager.onGlobalBegin("peer");
    WSSConfigManager.getInstance();

    Main peer = new Main();
    HttpServer server = HttpServer.create(new InetSocketAddress(LOOPBACK, 0), 256);
    server.setExecutor(Executors.newCachedThreadPool());
    server.createContext("/", peer::serve);
    server.start();
    System.out.println(server.getAddress().getPort() + " " + CAS4Version.BUILD_VERSION);
    System.in.transferTo(OutputStream.nullOutputStream());
    System.exit(0);
  }

  private void serve(HttpExchange http) throws IOException {
    String[] path = http.getRequestURI().getPath().split("/");
    try {
      if (path.length == 3 && "as4".equals(path[1])) {
        receive(endpoint(path[2]), http);
      } else if (path.length == 4 && "control".equals(path[1])) {
        String request = new String(http.getRequestBody().readAllBytes(), StandardCharsets.UTF_8);
        String result = json.toJson(control(path[2], path[3], request));
        respond(http, 200, "application/json", result.getBytes(StandardCharsets.UTF_8));
      } else {
        respond(http, 404, "text/plain", new byte[0]);
      }
    } catch (Exception e) {
      LoggerFactory.getLogger(Main.class).error("request failed", e);
      respond(http, 500, "text/plain", e.toString().getBytes(StandardCharsets.UTF_8));
    } finally {
      http.close();
    }
  }

  private Endpoint endpoint(String name) {
    return Objects.requireNonNull(endpoints.get(name), "no P-Mode has this name");
  }

  private Object control(String name, String operation, String request) throws Exception {
    if ("configure".equals(operation)) {
      endpoints.put(name, new Endpoint(name, json.fromJson(request, Api.PMode.class)));
      return null;
    }
    Endpoint endpoint = endpoint(name);
    Api.Call call = json.fromJson(request, Api.Call.class);
    try (Builder builder = new Builder(endpoint)) {
      return switch (operation) {
        case "send" -> Poster.post(endpoint, call.url(), builder.userMessage(call.message()));
        case "pull" -> Poster.post(endpoint, call.url(), builder.pullRequest());
        case "receipt" -> Poster.post(endpoint, call.url(), builder.receipt(call.messageId()));
        case "error" ->
            Poster.post(
                endpoint,
                call.url(),
                builder.error(call.messageId(), Builder.errorOf(call.errorCode())));
        case "enqueue" -> endpoint.queue.add(call.message());
        case "next" ->
            Objects.requireNonNull(
                endpoint.arrivals.poll(2, TimeUnit.MINUTES), "nothing arrived in two minutes");
        default -> throw new IllegalArgumentException("unknown operation: " + operation);
      };
    }
  }

  private static void receive(Endpoint endpoint, HttpExchange http) throws Exception {
    HttpHeaderMap headers = new HttpHeaderMap();
    http.getRequestHeaders().forEach((name, all) -> all.forEach(v -> headers.addHeader(name, v)));
    String type = Objects.toString(headers.getFirstHeaderValue("Content-Type"), "");
    if (type.toLowerCase(Locale.ROOT).startsWith("multipart/")) {
      new PushReceiver(endpoint).receive(http, headers, http.getRequestBody());
      return;
    }
    byte[] body = http.getRequestBody().readAllBytes();
    if (SignalReceiver.isSignal(body)) {
      SignalReceiver.receive(endpoint, http, headers, body);
    } else {
      new PushReceiver(endpoint).receive(http, headers, new ByteArrayInputStream(body));
    }
  }

  static void respond(HttpExchange http, int status, String contentType, byte[] body)
      throws IOException {
    if (body.length == 0) {
      http.sendResponseHeaders(status, -1);
      return;
    }
    http.getResponseHeaders().set("Content-Type", contentType);
    http.sendResponseHeaders(status, body.length);
    http.getResponseBody().write(body);
  }
}
