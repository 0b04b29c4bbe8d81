# ENTSOG AS4 4.0, between the parties of entsog-3.yaml. The agreement selects
# the certificates, so new ones come as a new agreement beside the old.

pmode: nominations-2
profile: entsog-4
from: {party: shipper, role: ZSH, certificates: [shipper-2.crt]}   # Ed25519
to: {party: operator, role: ZSO, certificates: [operator-2.crt]}   # Ed25519 and X25519
agreement: http://entsog.eu/communication/agreements/21X-EU-A-X0A0Y-Z/21X-EU-B-P0Q0R-S/2
service: {value: A06, type: "http://edigas.org/service"}
