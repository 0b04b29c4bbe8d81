package peer;

import com.helger.phase4.crypto.AbstractAS4CryptoFactory;
import com.helger.phase4.crypto.ECryptoMode;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyFactory;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;
import java.security.cert.X509Certificate;
import java.security.spec.PKCS8EncodedKeySpec;
import org.apache.wss4j.common.crypto.Crypto;
import org.apache.wss4j.common.crypto.Merlin;
import org.bouncycastle.util.io.pem.PemReader;

/** One private key from PEM files, and the certificates to trust, as phase4 wants them. */
final class Keys extends AbstractAS4CryptoFactory {
  private static final String ALIAS = "own";
  private static final String PASSWORD = "in-memory";

  // JKS, because PKCS#12 would add a slow key derivation to each use of the key.
  private final KeyStore store = KeyStore.getInstance("JKS");
  private final KeyStore trust = KeyStore.getInstance("JKS");
  private final Merlin own = new Merlin();
  private final Merlin incoming = new Merlin();
  private final Api.Token token;

  private Keys(String keyFile, String certFile, Api.Token token)
      throws IOException, GeneralSecurityException {
    this.token = token;
    store.load(null, null);
    trust.load(null, null);
    own.setKeyStore(store);
    if (keyFile == null) {
      return;
    }
    X509Certificate[] chain = certificates(certFile);
    try (PemReader pem = new PemReader(Files.newBufferedReader(Path.of(keyFile)))) {
      KeyFactory factory = KeyFactory.getInstance(chain[0].getPublicKey().getAlgorithm());
      var pkcs8 = new PKCS8EncodedKeySpec(pem.readPemObject().getContent());
      store.setKeyEntry(ALIAS, factory.generatePrivate(pkcs8), PASSWORD.toCharArray(), chain);
    }
  }

  /** Signs with our key and trusts the partner's certificates alone, not even our own. */
  static Keys signing(Api.PMode pmode) throws IOException, GeneralSecurityException {
    Keys keys = new Keys(pmode.own().signKey(), pmode.own().signCert(), null);
    if (pmode.partner().signCert() != null) {
      for (X509Certificate cert : certificates(pmode.partner().signCert())) {
        keys.trust.setCertificateEntry("partner" + keys.trust.size(), cert);
      }
    }
    keys.incoming.setTrustStore(keys.trust);
    return keys;
  }

  /** Decrypts with our key. phase4 also asks this factory for a UsernameToken's password. */
  static Keys encryption(Api.PMode pmode) throws IOException, GeneralSecurityException {
    Keys keys =
        new Keys(pmode.own().encryptKey(), pmode.own().encryptCert(), pmode.security().token());
    keys.incoming.setKeyStore(keys.store);
    return keys;
  }

  static X509Certificate[] certificates(String file) throws IOException, GeneralSecurityException {
    try (InputStream in = Files.newInputStream(Path.of(file))) {
      return CertificateFactory.getInstance("X.509")
          .generateCertificates(in)
          .toArray(new X509Certificate[0]);
    }
  }

  @Override
  public Crypto getCrypto(ECryptoMode mode) {
    return mode == ECryptoMode.DECRYPT_VERIFY ? incoming : own;
  }

  @Override
  public KeyStore getKeyStore() {
    return store;
  }

  @Override
  public KeyStore getTrustStore() {
    return trust;
  }

  @Override
  public String getKeyAlias() {
    return ALIAS;
  }

  @Override
  public char[] getKeyPasswordPerAliasCharArray(String alias) {
    boolean user = token != null && token.username().equals(alias);
    return (user ? token.password() : PASSWORD).toCharArray();
  }
}
