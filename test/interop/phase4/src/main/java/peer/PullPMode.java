package peer;

import com.helger.phase4.ebms3header.Ebms3SignalMessage;
import com.helger.phase4.incoming.spi.IAS4IncomingPullRequestProcessorSPI;
import com.helger.phase4.model.pmode.IPMode;

/** phase4 finds a PullRequest's P-Mode only through a service that it loads itself. */
public final class PullPMode implements IAS4IncomingPullRequestProcessorSPI {
  /** The endpoint whose message this thread is reading. */
  static final ThreadLocal<Endpoint> CURRENT = new ThreadLocal<>();

  @Override
  public IPMode findPMode(Ebms3SignalMessage signal) {
    Endpoint endpoint = CURRENT.get();
    boolean ours = endpoint != null && endpoint.mpc.equals(signal.getPullRequest().getMpc());
    return ours ? endpoint.pmode : null;
  }
}
