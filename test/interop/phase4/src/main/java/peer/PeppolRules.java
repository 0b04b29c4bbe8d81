package peer;

import com.helger.diagnostics.error.list.ErrorList;
import com.helger.peppol.sbdh.PeppolSBDHDataReadException;
import com.helger.peppol.sbdh.PeppolSBDHDataReader;
import com.helger.peppolid.factory.PeppolIdentifierFactory;
import com.helger.phase4.incoming.IAS4IncomingMessageState;
import com.helger.phase4.profile.peppol.PeppolCompatibilityValidator;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** The checks of phase4's Peppol profile, and of the envelope reader that its Peppol servlet uses. */
final class PeppolRules {
  private PeppolRules() {}

  static List<String> problems(IAS4IncomingMessageState message) {
    ErrorList errors = new ErrorList();
    List<String> problems = new ArrayList<>();
    var validator = new PeppolCompatibilityValidator();
    if (message.getEbmsUserMessage() == null) {
      validator.validateSignalMessage(message.getEbmsSignalMessage(), errors);
    } else {
      validator.validateUserMessage(message.getEbmsUserMessage(), errors);
      try {
        new PeppolSBDHDataReader(PeppolIdentifierFactory.INSTANCE)
            .extractData(message.getDecryptedAttachments().getFirstOrNull().getSourceStream());
      } catch (PeppolSBDHDataReadException e) {
        problems.add(e.toString());
      }
    }
    errors.forEach(error -> problems.add(error.getErrorText(Locale.US)));
    return problems;
  }
}
