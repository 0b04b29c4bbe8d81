package peer;

import com.helger.phase4.incoming.soap.AS4KeyStoreCallbackHandler;
import org.apache.wss4j.common.WSS4JConstants;
import org.apache.wss4j.common.ext.WSSecurityException;
import org.apache.wss4j.dom.WSConstants;
import org.apache.wss4j.dom.engine.WSSecurityEngine;
import org.apache.wss4j.dom.handler.RequestData;
import org.apache.wss4j.dom.message.WSSecHeader;
import org.apache.wss4j.dom.message.WSSecTimestamp;
import org.apache.wss4j.dom.message.WSSecUsernameToken;
import org.apache.wss4j.dom.util.WSSecurityUtil;
import org.w3c.dom.Document;
import org.w3c.dom.Element;

/** UsernameToken and Timestamp, which phase4 does not write, straight from WSS4J. */
final class Tokens {
  private Tokens() {}

  static void add(Document envelope, Api.Security security) throws WSSecurityException {
    if (security.timestamp()) {
      new WSSecTimestamp(header(envelope, null)).build();
    }
    Api.Token token = security.token();
    if (token == null) {
      return;
    }
    WSSecUsernameToken builder = new WSSecUsernameToken(header(envelope, token.role()));
    builder.setUserInfo(token.username(), token.password());
    builder.setPasswordType(
        token.digest() ? WSS4JConstants.PASSWORD_DIGEST : WSS4JConstants.PASSWORD_TEXT);
    builder.build();
  }

  private static WSSecHeader header(Document envelope, String role) throws WSSecurityException {
    WSSecHeader header = new WSSecHeader(role, envelope);
    header.insertSecurityHeader();
    return header;
  }

  /**
   * Checks and removes the Security header for role "ebms" (ebMS3 §7.10), which phase4 would refuse
   * as not understood. Returns whether it held a good UsernameToken.
   */
  static boolean authorize(Document envelope, Keys passwords) throws WSSecurityException {
    Element header = WSSecurityUtil.getSecurityHeader(envelope, "ebms");
    if (header == null) {
      return false;
    }
    RequestData data = new RequestData();
    data.setCallbackHandler(new AS4KeyStoreCallbackHandler(passwords));
    var results = new WSSecurityEngine().processSecurityHeader(header, data);
    header.getParentNode().removeChild(header);
    return results.getActionResults().containsKey(WSConstants.UT);
  }
}
