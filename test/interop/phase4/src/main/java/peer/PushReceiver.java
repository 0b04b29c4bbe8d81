package peer;

import com.helger.base.io.iface.IHasInputStream;
import com.helger.collection.commons.CommonsArrayList;
import com.helger.collection.commons.ICommonsList;
import com.helger.http.header.HttpHeaderMap;
import com.helger.mime.IMimeType;
import com.helger.phase4.attachment.IAS4IncomingAttachmentFactory;
import com.helger.phase4.attachment.WSS4JAttachment;
import com.helger.phase4.ebms3header.Ebms3SignalMessage;
import com.helger.phase4.ebms3header.Ebms3UserMessage;
import com.helger.phase4.error.AS4ErrorList;
import com.helger.phase4.incoming.AS4IncomingMessageMetadata;
import com.helger.phase4.incoming.AS4IncomingProfileSelectorConstant;
import com.helger.phase4.incoming.AS4IncomingReceiverConfiguration;
import com.helger.phase4.incoming.AS4RequestHandler;
import com.helger.phase4.incoming.IAS4IncomingMessageMetadata;
import com.helger.phase4.incoming.IAS4IncomingMessageState;
import com.helger.phase4.incoming.IAS4ResponseAbstraction;
import com.helger.phase4.incoming.spi.AS4MessageProcessorResult;
import com.helger.phase4.incoming.spi.AS4SignalMessageProcessorResult;
import com.helger.phase4.incoming.spi.IAS4IncomingMessageProcessorSPI;
import com.helger.phase4.model.pmode.IPMode;
import com.helger.phase4.util.Phase4Exception;
import com.sun.net.httpserver.HttpExchange;
import jakarta.mail.MessagingException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.Charset;
import java.util.Locale;
import org.apache.wss4j.common.ext.WSSecurityException;
import org.w3c.dom.Node;

/** Gives one pushed message to the request handler that phase4's servlet uses. */
final class PushReceiver implements IAS4IncomingMessageProcessorSPI, IAS4ResponseAbstraction {
  private final Endpoint endpoint;
  private final Reading reading;
  private int status = 400;
  private String contentType = "text/plain";
  private byte[] content = {};

  PushReceiver(Endpoint endpoint) {
    this.endpoint = endpoint;
    reading = new Reading(endpoint);
  }

  void receive(HttpExchange http, HttpHeaderMap headers, InputStream body) throws IOException {
    try (var handler = new AS4RequestHandler(AS4IncomingMessageMetadata.createForRequest())) {
      handler
          .setCryptoFactorySign(endpoint.signKeys)
          .setCryptoFactoryCrypt(endpoint.cryptKeys)
          .setPModeResolver(endpoint)
          .setIncomingAttachmentFactory(IAS4IncomingAttachmentFactory.DEFAULT_INSTANCE)
          .setIncomingSecurityConfiguration(endpoint.incomingSecurity())
          .setIncomingReceiverConfiguration(new AS4IncomingReceiverConfiguration())
          .setIncomingProfileSelector(new AS4IncomingProfileSelectorConstant(null))
          .setProcessorSupplier(() -> new CommonsArrayList<IAS4IncomingMessageProcessorSPI>(this))
          .handleRequest(body, headers, this);
    } catch (Phase4Exception | IOException | MessagingException | WSSecurityException | RuntimeException e) {
      reading.fail(e);
      status = 500;
    }
    if (!endpoint.config.discard()) {
      endpoint.arrivals.add(reading.report());
    }
    Main.respond(http, status, contentType, content);
  }

  @Override
  public AS4MessageProcessorResult processAS4UserMessage(
      IAS4IncomingMessageMetadata metadata,
      HttpHeaderMap headers,
      Ebms3UserMessage message,
      IPMode pmode,
      Node body,
      ICommonsList<WSS4JAttachment> parts,
      IAS4IncomingMessageState state,
      AS4ErrorList errors) {
    if (endpoint.config.refuse() == null) {
      reading.accept(state);
      return AS4MessageProcessorResult.createSuccess();
    }
    errors.add(
        Builder.errorOf(endpoint.config.refuse())
            .errorBuilder(Locale.US)
            .refToMessageInError(state.getMessageID())
            .errorDetail("refused on request")
            .build());
    return AS4MessageProcessorResult.createFailure();
  }

  @Override
  public AS4SignalMessageProcessorResult processAS4SignalMessage(
      IAS4IncomingMessageMetadata metadata,
      HttpHeaderMap headers,
      Ebms3SignalMessage signal,
      IPMode pmode,
      IAS4IncomingMessageState state,
      AS4ErrorList errors) {
    // Only a signal inside a MIME package gets here, and SignalReceiver does not take those.
    return AS4SignalMessageProcessorResult.createFailure();
  }

  @Override
  public void processAS4ResponseMessage(
      IAS4IncomingMessageMetadata metadata,
      IAS4IncomingMessageState state,
      String responseId,
      byte[] response,
      boolean hasResponse,
      AS4ErrorList errors) {
    reading.conclude(state, errors);
  }

  @Override
  public void setContent(byte[] bytes, Charset charset) {
    content = bytes.clone();
  }

  @Override
  public void setContent(HttpHeaderMap headers, IHasInputStream stream) {
    throw new UnsupportedOperationException("a one-way push is never answered with attachments");
  }

  @Override
  public void setMimeType(IMimeType type) {
    contentType = type.getAsString() + ";charset=UTF-8";
  }

  @Override
  public void setStatus(int code) {
    status = code;
  }
}
