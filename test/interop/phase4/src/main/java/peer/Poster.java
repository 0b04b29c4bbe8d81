package peer;

import com.helger.http.header.HttpHeaderMap;
import com.helger.httpclient.HttpClientFactory;
import com.helger.httpclient.HttpClientSettings;
import com.helger.phase4.client.AS4ClientBuiltMessage;
import com.helger.phase4.messaging.http.BasicHttpPoster;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.net.URI;
import java.nio.charset.StandardCharsets;
import org.apache.hc.core5.http.ClassicHttpResponse;
import org.apache.hc.core5.http.Header;
import org.apache.hc.core5.http.io.entity.EntityUtils;
import org.apache.hc.core5.util.Timeout;

/** Posts with phase4's HTTP client: to loopback only, without proxy, redirect or retry. */
final class Poster {
  private static final int TEXT_LIMIT = 32 * 1024;

  private Poster() {}

  static Api.Exchange post(Endpoint endpoint, String url, AS4ClientBuiltMessage message)
      throws IOException {
    if (!Main.LOOPBACK.equals(URI.create(url).getHost())) {
      throw new IllegalArgumentException("the peer only posts to " + Main.LOOPBACK);
    }
    HttpClientSettings settings = new HttpClientSettings();
    settings.setFollowRedirects(false).setRetryCount(0).setResponseTimeout(Timeout.ofMinutes(5));
    return new BasicHttpPoster()
        .setHttpClientFactory(new HttpClientFactory(settings))
        .sendGenericMessage(
            url,
            message.getAllCustomHttpHeaders(),
            message.getHttpEntity(),
            response -> read(endpoint, message.getMessageID(), response));
  }

  private static Api.Exchange read(Endpoint endpoint, String messageId, ClassicHttpResponse response)
      throws IOException {
    byte[] body =
        response.getEntity() == null ? new byte[0] : EntityUtils.toByteArray(response.getEntity());
    HttpHeaderMap headers = new HttpHeaderMap();
    for (Header header : response.getHeaders()) {
      headers.addHeader(header.getName(), header.getValue());
    }
    return new Api.Exchange(
        messageId,
        response.getCode(),
        body.length == 0 ? null : Reading.read(endpoint, headers, new ByteArrayInputStream(body)),
        new String(body, 0, Math.min(body.length, TEXT_LIMIT), StandardCharsets.UTF_8));
  }
}
