package peer;

import com.helger.phase4.crypto.AS4CryptParams;
import com.helger.phase4.crypto.AS4SigningParams;
import com.helger.phase4.crypto.ECryptoAlgorithmCrypt;
import com.helger.phase4.crypto.ECryptoAlgorithmSign;
import com.helger.phase4.crypto.ECryptoKeyDerivationMethod;
import com.helger.phase4.crypto.ECryptoKeyEncryptionAlgorithm;
import com.helger.phase4.crypto.ECryptoKeyIdentifierType;
import com.helger.phase4.crypto.ICryptoSessionKeyProvider;
import com.helger.phase4.crypto.IWSSecSignatureCustomizer;
import java.io.IOException;
import java.security.GeneralSecurityException;
import java.util.Objects;
import org.apache.wss4j.common.WSS4JConstants;
import org.apache.wss4j.dom.message.WSSecSignature;

/** Turns the control API's names of algorithms into phase4's parameters. */
final class Suites {
  private Suites() {}

  static AS4SigningParams signing(Api.Security security) {
    if (security.signature() == null) {
      return new AS4SigningParams();
    }
    AS4SigningParams params =
        AS4SigningParams.createDefault()
            .setKeyIdentifierType(reference(security.signReference()))
            .setUseSingleCertificate(!"pkipath".equals(security.signReference()));
    if (!"rsa-sha-1".equals(security.signature())) {
      return params.setAlgorithmSign(ECryptoAlgorithmSign.getFromIDOrThrow(security.signature()));
    }
    // phase4 has no name for SHA-1 and refuses to receive it, but its hook can send it.
    return params.setWSSecSignatureCustomizer(
        new IWSSecSignatureCustomizer() {
          @Override
          public void customize(WSSecSignature signature) {
            signature.setSignatureAlgorithm(WSS4JConstants.RSA_SHA1);
            signature.setDigestAlgo(WSS4JConstants.SHA1);
          }
        });
  }

  static AS4CryptParams encryption(Api.Security security, String recipientCert)
      throws IOException, GeneralSecurityException {
    AS4CryptParams params = new AS4CryptParams();
    if (security.encryption() == null) {
      return params;
    }
    if ("pkipath".equals(security.encryptReference())) {
      throw new IllegalArgumentException("phase4 cannot name a recipient by PKIPath");
    }
    params
        .setAlgorithmCrypt(ECryptoAlgorithmCrypt.getFromIDOrThrow(security.encryption()))
        .setKeyIdentifierType(reference(security.encryptReference()));
    if (recipientCert != null) {
      params.setCertificate(Keys.certificates(recipientCert)[0]);
    }
    if (security.encryption().startsWith("aes256")) {
      params.setSessionKeyProvider(ICryptoSessionKeyProvider.INSTANCE_RANDOM_AES_256);
    } else if (!security.encryption().startsWith("aes128")) {
      throw new IllegalArgumentException("phase4 makes no key for " + security.encryption());
    }
    return switch (Objects.requireNonNullElse(security.keyTransport(), "rsa-oaep")) {
      case "rsa-oaep" -> params;
      case "rsa-oaep-mgf1p" ->
          params
              .setKeyEncAlgorithm(ECryptoKeyEncryptionAlgorithm.RSA_OAEP)
              .setDigestAlgorithm(WSS4JConstants.SHA1);
      case "x25519-hkdf" -> params.setEDelivery2KeyAgreementX25519();
      case "ecdh-hkdf" -> params.setEDelivery2KeyAgreementECDHES();
      case "ecdh-concatkdf" ->
          params
              .setEDelivery2KeyAgreementECDHES()
              .setKeyDerivationMethod(ECryptoKeyDerivationMethod.CONCAT_KDF);
      default -> throw new IllegalArgumentException("unknown key transport: " + security.keyTransport());
    };
  }

  private static ECryptoKeyIdentifierType reference(String form) {
    return switch (Objects.requireNonNullElse(form, "bst")) {
      case "bst", "pkipath" -> ECryptoKeyIdentifierType.BST_DIRECT_REFERENCE;
      case "ski" -> ECryptoKeyIdentifierType.SKI_KEY_IDENTIFIER;
      case "x509-ski" -> ECryptoKeyIdentifierType.X509_SKI_KEY_IDENTIFIER;
      case "thumbprint" -> ECryptoKeyIdentifierType.THUMBPRINT_IDENTIFIER;
      case "issuer-serial" -> ECryptoKeyIdentifierType.ISSUER_SERIAL;
      default -> throw new IllegalArgumentException("unknown key reference: " + form);
    };
  }
}
