package peer;

import java.security.Provider;
import java.security.Security;
import org.bouncycastle.jcajce.provider.symmetric.AES;

/**
 * Bouncy Castle's AES-GCM in front of the JDK's. WSS4J decrypts through a CipherInputStream, which
 * with Java 17's own AES-GCM needs many minutes for an attachment of 200 MB.
 */
final class StreamingGcm extends Provider {
  private static final long serialVersionUID = 1;

  private StreamingGcm() {
    super("StreamingGcm", "1", "Bouncy Castle's AES-GCM alone");
    put("Cipher.AES/GCM/NoPadding", AES.GCM.class.getName());
  }

  static void install() {
    Security.insertProviderAt(new StreamingGcm(), 1);
  }
}
