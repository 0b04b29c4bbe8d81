package peer;

import com.helger.http.header.HttpHeaderMap;
import com.helger.phase4.attachment.IAS4IncomingAttachmentFactory;
import com.helger.phase4.attachment.WSS4JAttachment;
import com.helger.phase4.ebms3header.Ebms3PartInfo;
import com.helger.phase4.ebms3header.Ebms3PartyId;
import com.helger.phase4.ebms3header.Ebms3SignalMessage;
import com.helger.phase4.ebms3header.Ebms3UserMessage;
import com.helger.phase4.error.AS4ErrorList;
import com.helger.phase4.incoming.AS4IncomingHandler;
import com.helger.phase4.incoming.AS4IncomingMessageMetadata;
import com.helger.phase4.incoming.AS4IncomingProfileSelectorConstant;
import com.helger.phase4.incoming.AS4IncomingReceiverConfiguration;
import com.helger.phase4.incoming.IAS4IncomingMessageState;
import com.helger.phase4.incoming.soap.SoapHeaderElementProcessorRegistry;
import com.helger.phase4.model.message.MessageHelperMethods;
import com.helger.phase4.sender.IAS4SignalMessageValidationResultHandler;
import com.helger.phase4.sender.ValidatingAS4SignalMsgConsumer;
import com.helger.phase4.util.AS4ResourceHelper;
import com.helger.phase4.util.AS4XMLHelper;
import com.helger.phase4.util.Phase4Exception;
import com.helger.xsds.xmldsig.ReferenceType;
import jakarta.mail.MessagingException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.security.DigestInputStream;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.commons.codec.digest.DigestUtils;
import org.apache.wss4j.common.ext.WSSecurityException;
import org.apache.wss4j.dom.WSConstants;

/** What phase4 made of one incoming message. */
final class Reading implements IAS4SignalMessageValidationResultHandler {
  private final Endpoint endpoint;
  private final List<String> problems = new ArrayList<>();
  private final List<Api.Payload> payloads = new ArrayList<>();
  private IAS4IncomingMessageState state;
  private boolean authorized;
  private boolean referencesMatch;

  Reading(Endpoint endpoint) {
    this.endpoint = endpoint;
  }

  /**
   * Runs phase4's parser and header processors as its own client does for a response, but keeps the
   * reasons for a refusal, which that client drops.
   */
  static Api.Report read(Endpoint endpoint, HttpHeaderMap headers, InputStream body) {
    Reading reading = new Reading(endpoint);
    var metadata = AS4IncomingMessageMetadata.createForRequest();
    var processors =
        SoapHeaderElementProcessorRegistry.createDefault(
            endpoint,
            endpoint.signKeys,
            endpoint.cryptKeys,
            endpoint.pmode,
            endpoint.incomingSecurity(),
            new AS4IncomingReceiverConfiguration());
    PullPMode.CURRENT.set(endpoint);
    try (AS4ResourceHelper files = new AS4ResourceHelper()) {
      AS4IncomingHandler.parseAS4Message(
          IAS4IncomingAttachmentFactory.DEFAULT_INSTANCE,
          files,
          metadata,
          body,
          headers,
          (http, envelope, soap, parts) -> {
            reading.authorized = Tokens.authorize(envelope, endpoint.cryptKeys);
            AS4ErrorList errors = new AS4ErrorList();
            var profile = new AS4IncomingProfileSelectorConstant(null);
            var state =
                AS4IncomingHandler.processEbmsMessage(
                    files, Locale.US, processors, http, envelope, soap, parts, profile, errors,
                    metadata);
            reading.conclude(state, errors);
            if (errors.isEmpty()) {
              reading.take(state, metadata);
            }
          },
          null);
    } catch (Phase4Exception | IOException | MessagingException | WSSecurityException | RuntimeException e) {
      reading.fail(e);
    } finally {
      PullPMode.CURRENT.remove();
    }
    return reading.report();
  }

  private void take(IAS4IncomingMessageState message, AS4IncomingMessageMetadata metadata)
      throws Phase4Exception {
    if (message.getEbmsUserMessage() != null) {
      accept(message);
    } else if (message.getEbmsReceipt() != null) {
      checkPeppol(message);
      var original = endpoint.sent.get(message.getRefToMessageID());
      if (original == null) {
        problems.add("the Receipt is for a message that was not sent under this P-Mode");
        return;
      }
      new ValidatingAS4SignalMsgConsumer(original, null, this)
          .handleSignalMessage(message.getEbmsSignalMessage(), metadata, message);
    }
  }

  /** Reads a verified UserMessage's payloads to their end, which is when phase4 decompresses. */
  void accept(IAS4IncomingMessageState message) {
    var parts =
        message.hasDecryptedAttachments()
            ? message.getDecryptedAttachments()
            : message.getOriginalAttachments();
    for (WSS4JAttachment part : parts) {
      try (InputStream in = part.getSourceStream()) {
        if (endpoint.config.discard()) {
          in.transferTo(OutputStream.nullOutputStream());
          continue;
        }
        MessageDigest sha256 = DigestUtils.getSha256Digest();
        long size = new DigestInputStream(in, sha256).transferTo(OutputStream.nullOutputStream());
        payloads.add(
            new Api.Payload(
                part.getId(),
                part.getUncompressedMimeType(),
                size,
                HexFormat.of().formatHex(sha256.digest()),
                partProperties(message.getEbmsUserMessage(), part.getId())));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
    checkPeppol(message);
    if (!endpoint.config.discard()) {
      endpoint.accepted.put(message.getMessageID(), message);
    }
  }

  private void checkPeppol(IAS4IncomingMessageState message) {
    if (endpoint.config.peppol()) {
      problems.addAll(PeppolRules.problems(message));
    }
  }

  void conclude(IAS4IncomingMessageState message, AS4ErrorList errors) {
    state = message;
    for (var error : errors) {
      problems.add(error.getEbmsError().getErrorCode() + " " + error.getEbmsError().getErrorDetail());
    }
    if (message.hasSoapWSS4JException()) {
      fail(message.getSoapWSS4JException());
    }
  }

  void fail(Throwable failure) {
    for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
      problems.add(cause.toString());
    }
  }

  @Override
  public void onSuccess() {
    referencesMatch = true;
  }

  @Override
  public void onError(String why) {
    problems.add(why);
  }

  @Override
  public void onNotApplicable() {
    referencesMatch = false;
  }

  Api.Report report() {
    if (state == null || state.getMessaging() == null) {
      if (problems.isEmpty()) {
        problems.add("not an ebMS message");
      }
      return new Api.Report(
          null, null, null, null, null, null, null, false, null, null, false, false, false, problems);
    }
    Ebms3UserMessage user = state.getEbmsUserMessage();
    Ebms3SignalMessage signal = state.getEbmsSignalMessage();
    var pull = state.getEbmsPullRequest();
    String mpc = pull == null ? null : pull.getMpc();
    return new Api.Report(
        kind(),
        state.getSoapVersion().getVersion(),
        state.getMessageID(),
        state.getRefToMessageID(),
        user == null ? mpc : user.getMpc(),
        user == null ? null : describe(user),
        signal == null ? null : errors(signal),
        state.isSoapSignatureChecked(),
        state.hasSigningCertificate()
            ? state.getSigningCertificate().getSubjectX500Principal().getName()
            : null,
        MessageHelperMethods.getAllDSigReferences(state.getOriginalSoapDocument())
            .getAllMapped(ReferenceType::getURI),
        state.isSoapDecrypted(),
        authorized || (state.getSoapWSS4JSecurityActions() & WSConstants.UT) != 0,
        referencesMatch && problems.isEmpty(),
        problems);
  }

  private String kind() {
    if (state.getEbmsUserMessage() != null) {
      return "UserMessage";
    }
    if (state.getEbmsPullRequest() != null) {
      return "PullRequest";
    }
    if (state.getEbmsReceipt() != null) {
      return "Receipt";
    }
    return state.getEbmsError() == null ? null : "Error";
  }

  private static List<Api.EbmsError> errors(Ebms3SignalMessage signal) {
    return signal.getError().stream()
        .map(e -> new Api.EbmsError(e.getErrorCode(), e.getSeverity(), e.getErrorDetail()))
        .toList();
  }

  private Api.User describe(Ebms3UserMessage user) {
    var from = user.getPartyInfo().getFrom();
    var to = user.getPartyInfo().getTo();
    var info = user.getCollaborationInfo();
    var agreement = info.getAgreementRef();
    var body = state.getSoapBodyPayloadNode();
    List<Api.Property> properties = new ArrayList<>();
    if (user.getMessageProperties() != null) {
      for (var p : user.getMessageProperties().getProperty()) {
        properties.add(new Api.Property(p.getName(), p.getValue(), p.getType()));
      }
    }
    return new Api.User(
        party(from.getPartyIdAtIndex(0), from.getRole()),
        party(to.getPartyIdAtIndex(0), to.getRole()),
        info.getService().getValue(),
        info.getService().getType(),
        info.getAction(),
        agreement == null ? null : agreement.getValue(),
        agreement == null ? null : agreement.getType(),
        info.getConversationId(),
        properties,
        payloads,
        body == null ? null : AS4XMLHelper.serializeXML(body));
  }

  private static Api.Party party(Ebms3PartyId id, String role) {
    return new Api.Party(id.getValue(), id.getType(), role);
  }

  private static Map<String, String> partProperties(Ebms3UserMessage user, String contentId) {
    Map<String, String> properties = new LinkedHashMap<>();
    for (Ebms3PartInfo part : user.getPayloadInfo().getPartInfo()) {
      if (("cid:" + contentId).equals(part.getHref()) && part.getPartProperties() != null) {
        part.getPartProperties().getProperty().forEach(p -> properties.put(p.getName(), p.getValue()));
      }
    }
    return properties;
  }
}
