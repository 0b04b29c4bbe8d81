package peer;

import java.util.List;
import java.util.Map;

/** The control API's JSON, in snake case. The Go types in phase4_api.go document each field. */
final class Api {
  private Api() {}

  record Party(String id, String type, String role) {}

  record Property(String name, String value, String type) {}

  record KeyFiles(String signKey, String signCert, String encryptKey, String encryptCert) {}

  record Token(String username, String password, boolean digest, String role) {}

  record Security(
      String signature,
      String signReference,
      String encryption,
      String keyTransport,
      String encryptReference,
      boolean timestamp,
      Token token) {}

  record PMode(
      String soap,
      Party from,
      Party to,
      String service,
      String serviceType,
      String action,
      String agreement,
      String agreementType,
      String mpc,
      Security security,
      KeyFiles own,
      KeyFiles partner,
      String refuse,
      boolean callback,
      boolean large,
      boolean peppol,
      boolean discard) {}

  record Part(
      String file,
      String contentType,
      String contentId,
      boolean gzip,
      Map<String, String> properties) {}

  record Message(
      String messageId,
      String refToMessageId,
      String conversationId,
      List<Property> properties,
      List<Part> parts,
      String body) {}

  /** The arguments of every operation but "configure"; each takes those that it needs. */
  record Call(String url, Message message, String messageId, String errorCode) {}

  record Payload(
      String contentId,
      String contentType,
      long size,
      String sha256,
      Map<String, String> properties) {}

  record User(
      Party from,
      Party to,
      String service,
      String serviceType,
      String action,
      String agreement,
      String agreementType,
      String conversationId,
      List<Property> properties,
      List<Payload> payloads,
      String body) {}

  record EbmsError(String code, String severity, String detail) {}

  record Report(
      String kind,
      String soap,
      String messageId,
      String refToMessageId,
      String mpc,
      User user,
      List<EbmsError> errors,
      boolean signed,
      String signer,
      List<String> references,
      boolean decrypted,
      boolean token,
      boolean nonRepudiation,
      List<String> problems) {}

  record Exchange(String messageId, int status, Report response, String text) {}
}
