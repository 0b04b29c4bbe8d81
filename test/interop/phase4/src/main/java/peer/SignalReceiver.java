package peer;

import com.helger.http.header.HttpHeaderMap;
import com.helger.phase4.CAS4;
import com.helger.phase4.client.AS4ClientBuiltMessage;
import com.helger.phase4.model.error.EEbmsError;
import com.helger.xml.serialize.read.DOMReader;
import com.sun.net.httpserver.HttpExchange;
import jakarta.mail.MessagingException;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.apache.wss4j.common.ext.WSSecurityException;
import org.w3c.dom.Document;

/**
 * Takes PullRequests and callback signals. phase4's request handler cannot: it answers a pull with
 * an unsigned header and no payload, and fails on a signed Receipt for want of a P-Mode. So phase4
 * reads and writes the messages here, and this class decides what to answer.
 */
final class SignalReceiver {
  private SignalReceiver() {}

  static boolean isSignal(byte[] body) {
    Document envelope = DOMReader.readXMLDOM(body);
    return envelope != null
        && envelope.getElementsByTagNameNS(CAS4.EBMS_NS, "SignalMessage").getLength() > 0;
  }

  static void receive(Endpoint endpoint, HttpExchange http, HttpHeaderMap headers, byte[] body)
      throws IOException, WSSecurityException, MessagingException {
    Api.Report signal = Reading.read(endpoint, headers, new ByteArrayInputStream(body));
    endpoint.arrivals.add(signal);
    if (!"PullRequest".equals(signal.kind())) {
      byte[] why = String.join("\n", signal.problems()).getBytes(StandardCharsets.UTF_8);
      Main.respond(http, why.length == 0 ? 204 : 400, "text/plain", why);
      return;
    }
    try (Builder builder = new Builder(endpoint)) {
      AS4ClientBuiltMessage answer = answer(endpoint, builder, signal);
      http.getResponseHeaders().set("Content-Type", answer.getHttpEntity().getContentType());
      if (answer.hasCustomHttpHeaders()) {
        answer
            .getAllCustomHttpHeaders()
            .forEachSingleHeader(http.getResponseHeaders()::set, true, false);
      }
      http.sendResponseHeaders(200, 0);
      answer.getHttpEntity().writeTo(http.getResponseBody());
    }
  }

  private static AS4ClientBuiltMessage answer(Endpoint endpoint, Builder builder, Api.Report pull)
      throws IOException, WSSecurityException, MessagingException {
    boolean authorized =
        endpoint.config.security().token() == null
            ? pull.signed() || !endpoint.signing.isSigningEnabled()
            : pull.token();
    if (!authorized || !pull.problems().isEmpty()) {
      return builder.error(pull.messageId(), EEbmsError.EBMS_FAILED_AUTHENTICATION);
    }
    Api.Message next = endpoint.queue.poll();
    if (next == null) {
      return builder.error(pull.messageId(), EEbmsError.EBMS_EMPTY_MESSAGE_PARTITION_CHANNEL);
    }
    return builder.pulledMessage(next);
  }
}
