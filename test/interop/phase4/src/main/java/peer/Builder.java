package peer;

import com.helger.http.header.HttpHeaderMap;
import com.helger.mime.parse.MimeTypeParser;
import com.helger.phase4.attachment.EAS4CompressionMode;
import com.helger.phase4.attachment.WSS4JAttachment;
import com.helger.phase4.client.AS4ClientBuiltMessage;
import com.helger.phase4.client.AS4ClientErrorMessage;
import com.helger.phase4.client.AS4ClientPullRequestMessage;
import com.helger.phase4.client.AS4ClientReceiptMessage;
import com.helger.phase4.client.AS4ClientSentMessage;
import com.helger.phase4.client.AS4ClientUserMessage;
import com.helger.phase4.client.AbstractAS4Client;
import com.helger.phase4.client.IAS4ClientBuildMessageCallback;
import com.helger.phase4.model.error.EEbmsError;
import com.helger.phase4.model.message.AS4UserMessage;
import com.helger.phase4.model.message.AbstractAS4Message;
import com.helger.phase4.model.message.MessageHelperMethods;
import com.helger.phase4.util.AS4ResourceHelper;
import com.helger.xml.serialize.read.DOMReader;
import jakarta.mail.MessagingException;
import java.io.File;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import org.apache.wss4j.common.ext.WSSecurityException;
import org.w3c.dom.Document;

/** Has phase4's clients build messages. Their temporary files last until it is closed. */
final class Builder implements AutoCloseable, IAS4ClientBuildMessageCallback {
  private final AS4ResourceHelper files = new AS4ResourceHelper();
  private final Endpoint endpoint;
  private boolean withTokens = true;

  Builder(Endpoint endpoint) {
    this.endpoint = endpoint;
  }

  /** A UserMessage without the tokens, which under pull are the puller's to send. */
  AS4ClientBuiltMessage pulledMessage(Api.Message message)
      throws IOException, WSSecurityException, MessagingException {
    withTokens = false;
    return userMessage(message);
  }

  AS4ClientBuiltMessage userMessage(Api.Message message)
      throws IOException, WSSecurityException, MessagingException {
    AS4ClientUserMessage client = new AS4ClientUserMessage(files);
    client.setPMode(endpoint.pmode, true);
    client.setPModeID(null);
    client.setAgreementTypeValue(endpoint.config.agreementType());
    client.setRefToMessageID(message.refToMessageId());
    client.setConversationID(
        Objects.requireNonNullElseGet(
            message.conversationId(), MessageHelperMethods::createRandomConversationID));
    if (message.messageId() != null) {
      client.setMessageID(message.messageId());
    }
    for (var p : Objects.requireNonNullElse(message.properties(), List.<Api.Property>of())) {
      client
          .ebms3Properties()
          .add(MessageHelperMethods.createEbms3Property(p.name(), p.type(), p.value()));
    }
    for (var part : Objects.requireNonNullElse(message.parts(), List.<Api.Part>of())) {
      client.addAttachment(attachment(part));
    }
    if (message.body() != null) {
      client.setPayload(
          Objects.requireNonNull(DOMReader.readXMLDOM(message.body()), "body is not XML"));
    }
    if (endpoint.encryption.getAlgorithmCrypt() != null && !endpoint.encryption.hasCertificate()) {
      throw new IllegalArgumentException("no certificate of the partner to encrypt for");
    }
    endpoint.encryption.cloneTo(client.cryptParams());
    AS4ClientBuiltMessage built = build(client, this);
    if (!endpoint.config.discard()) {
      endpoint.sent.put(
          built.getMessageID(), new AS4ClientSentMessage<>(built, null, new HttpHeaderMap(), null));
    }
    return built;
  }

  private WSS4JAttachment attachment(Api.Part part) throws IOException {
    WSS4JAttachment attachment =
        WSS4JAttachment.createOutgoingFileAttachment(
            new File(part.file()),
            part.contentId(),
            null,
            Objects.requireNonNull(
                MimeTypeParser.safeParseMimeType(part.contentType()), "bad content_type"),
            part.gzip() ? EAS4CompressionMode.GZIP : null,
            null,
            files);
    if (part.properties() != null) {
      attachment.customPartProperties().putAll(part.properties());
    }
    return attachment;
  }

  AS4ClientBuiltMessage pullRequest() throws IOException, WSSecurityException, MessagingException {
    return build(new AS4ClientPullRequestMessage(files).setMPC(endpoint.mpc), this);
  }

  AS4ClientBuiltMessage receipt(String messageId)
      throws IOException, WSSecurityException, MessagingException {
    var original =
        Objects.requireNonNull(endpoint.accepted.get(messageId), "no such message was accepted");
    return build(
        new AS4ClientReceiptMessage(files)
            .setEbms3UserMessage(original.getEbmsUserMessage())
            .setSoapDocument(original.getOriginalSoapDocument())
            .setNonRepudiation(true)
            .setReceiptShouldBeSigned(true),
        null);
  }

  AS4ClientBuiltMessage error(String messageId, EEbmsError error)
      throws IOException, WSSecurityException, MessagingException {
    var client =
        new AS4ClientErrorMessage(files).setRefToMessageID(messageId).setErrorShouldBeSigned(true);
    client.addErrorMessage(error, Locale.US);
    return build(client, null);
  }

  static EEbmsError errorOf(String code) {
    return Objects.requireNonNull(
        EEbmsError.getFromErrorCodeOrNull(code), "phase4 knows no error " + code);
  }

  private AS4ClientBuiltMessage build(
      AbstractAS4Client<?> client, IAS4ClientBuildMessageCallback hooks)
      throws IOException, WSSecurityException, MessagingException {
    client.setSoapVersion(endpoint.soap);
    client.setCryptoFactorySign(endpoint.signKeys);
    client.setCryptoFactoryCrypt(endpoint.cryptKeys);
    endpoint.signing.cloneTo(client.signingParams());
    return client.buildMessage(client.createMessageID(), hooks);
  }

  @Override
  public void onAS4Message(AbstractAS4Message<?> message) {
    if (message instanceof AS4UserMessage user) {
      user.getEbms3UserMessage().setMpc(endpoint.config.mpc());
    }
  }

  @Override
  public void onSoapDocument(Document envelope) {
    if (!withTokens) {
      return;
    }
    try {
      Tokens.add(envelope, endpoint.config.security());
    } catch (WSSecurityException e) {
      throw new IllegalStateException(e);
    }
  }

  @Override
  public void close() {
    files.close();
  }
}
