package peer;

import com.helger.phase4.CAS4;
import com.helger.phase4.client.AS4ClientSentMessage;
import com.helger.phase4.crypto.AS4CryptParams;
import com.helger.phase4.crypto.AS4SigningParams;
import com.helger.phase4.incoming.IAS4IncomingMessageState;
import com.helger.phase4.incoming.crypto.AS4IncomingSecurityConfiguration;
import com.helger.phase4.mgr.MetaAS4Manager;
import com.helger.phase4.model.EMEP;
import com.helger.phase4.model.EMEPBinding;
import com.helger.phase4.model.ESoapVersion;
import com.helger.phase4.model.mpc.MPC;
import com.helger.phase4.model.pmode.IPMode;
import com.helger.phase4.model.pmode.PMode;
import com.helger.phase4.model.pmode.PModeParty;
import com.helger.phase4.model.pmode.leg.EPModeSendReceiptReplyPattern;
import com.helger.phase4.model.pmode.leg.PModeLeg;
import com.helger.phase4.model.pmode.leg.PModeLegBusinessInformation;
import com.helger.phase4.model.pmode.leg.PModeLegProtocol;
import com.helger.phase4.model.pmode.leg.PModeLegSecurity;
import com.helger.phase4.model.pmode.resolve.IAS4PModeResolver;
import java.io.IOException;
import java.security.GeneralSecurityException;
import java.util.Map;
import java.util.Objects;
import java.util.Queue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.LinkedBlockingQueue;

/** One P-Mode with its keys, and what has been sent and received under it. */
final class Endpoint implements IAS4PModeResolver {
  final Api.PMode config;
  final ESoapVersion soap;
  final String mpc;
  final Keys signKeys;
  final Keys cryptKeys;
  final AS4SigningParams signing;
  final AS4CryptParams encryption;
  final IPMode pmode;

  /** Messages waiting to be pulled. */
  final Queue<Api.Message> queue = new ConcurrentLinkedQueue<>();

  /** What came to our address, until the test takes it. */
  final BlockingQueue<Api.Report> arrivals = new LinkedBlockingQueue<>();

  /** By MessageId, to check a Receipt against. */
  final Map<String, AS4ClientSentMessage<?>> sent = new ConcurrentHashMap<>();

  /** By MessageId, to make a Receipt from. */
  final Map<String, IAS4IncomingMessageState> accepted = new ConcurrentHashMap<>();

  Endpoint(String name, Api.PMode config) throws IOException, GeneralSecurityException {
    this.config = config;
    soap =
        Objects.requireNonNull(
            ESoapVersion.getFromVersionOrNull(Objects.requireNonNullElse(config.soap(), "1.2")),
            "soap must be 1.1 or 1.2");
    mpc = Objects.requireNonNullElse(config.mpc(), CAS4.DEFAULT_MPC_ID);
    declare(mpc);
    if (config.large()) {
      StreamingGcm.install();
    }
    signKeys = Keys.signing(config);
    cryptKeys = Keys.encryption(config);
    signing = Suites.signing(config.security());
    encryption = Suites.encryption(config.security(), config.partner().encryptCert());
    // phase4 takes the second leg for any UserMessage with a RefToMessageId.
    pmode =
        new PMode(
            "pmode-" + name,
            party(config.from(), CAS4.DEFAULT_INITIATOR_URL),
            party(config.to(), CAS4.DEFAULT_RESPONDER_URL),
            config.agreement(),
            EMEP.ONE_WAY,
            EMEPBinding.PUSH,
            leg(),
            leg(),
            null,
            null);
  }

  private static synchronized void declare(String mpc) {
    if (!MetaAS4Manager.getMPCMgr().containsWithID(mpc)) {
      MetaAS4Manager.getMPCMgr().createMPC(new MPC(mpc));
    }
  }

  private static PModeParty party(Api.Party party, String defaultRole) {
    String role = Objects.requireNonNullElse(party.role(), defaultRole);
    return new PModeParty(party.type(), party.id(), role, null, null);
  }

  private PModeLeg leg() {
    PModeLegSecurity security = new PModeLegSecurity();
    security.setX509SignatureAlgorithm(signing.getAlgorithmSign());
    security.setX509SignatureHashFunction(signing.getAlgorithmSignDigest());
    security.setX509EncryptionAlgorithm(encryption.getAlgorithmCrypt());
    security.setSendReceipt(true);
    security.setSendReceiptNonRepudiation(true);
    security.setSendReceiptReplyPattern(
        config.callback()
            ? EPModeSendReceiptReplyPattern.CALLBACK
            : EPModeSendReceiptReplyPattern.RESPONSE);
    var business =
        new PModeLegBusinessInformation(
            config.service(), config.serviceType(), config.action(), null, null, null, mpc);
    return new PModeLeg(new PModeLegProtocol(null, soap), business, null, null, security);
  }

  AS4IncomingSecurityConfiguration incomingSecurity() {
    return new AS4IncomingSecurityConfiguration().setSigningParams(signing);
  }

  @Override
  public IPMode findPMode(
      String id,
      String service,
      String action,
      String from,
      String to,
      String agreement,
      String address) {
    boolean matches =
        service.equals(config.service())
            && action.equals(config.action())
            && from.equals(config.from().id())
            && to.equals(config.to().id())
            && Objects.equals(agreement, config.agreement());
    return matches ? pmode : null;
  }
}
