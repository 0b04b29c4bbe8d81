# A Peppol access point: it sends to any participant, and receives from any other
# access point. msh.yaml needs a discovery section too; see docs/peppol.md.

party: provider
id: POP000123                 # the common name of the Peppol certificate
url: https://ap.provider.example/as4
certificates: [provider.crt]  # its private key is in keys/
---
pmode: peppol
profile: peppol
from: [provider, {trust: [peppol-ap-ca.pem]}]
to: [provider, {trust: [peppol-ap-ca.pem], discover: smp}]
serves:                       # optional; any other participant gets PEPPOL:NOT_SERVICED
  - {id: "0208:0677424046", country: BE}
