# ENTSOG AS4 3.6. Parties go by their EIC codes, and ConversationId is empty.

party: shipper
id: 21X-EU-A-X0A0Y-Z
type: http://www.entsoe.eu/eic-codes/eic-party-codes-x
url: https://as4.shipper.example/as4
certificates: [shipper.crt]
---
party: operator
id: 21X-EU-B-P0Q0R-S
type: http://www.entsoe.eu/eic-codes/eic-party-codes-x
url: https://as4.operator.example/as4
certificates: [operator.crt]
---
pmode: nominations
profile: entsog-3
from: {party: shipper, role: ZSH}
to: {party: operator, role: ZSO}
agreement: http://entsog.eu/communication/agreements/21X-EU-A-X0A0Y-Z/21X-EU-B-P0Q0R-S/1
service: {value: A06, type: "http://edigas.org/service"}
# With no actions, the action is AS4's default, as this profile commonly wants.
