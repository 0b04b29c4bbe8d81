# eDelivery AS4 2.0. Each party needs an Ed25519 certificate, and the receiver
# an X25519 one too. security: {suite: p256} picks the profile's other option.

pmode: edelivery-reports
profile: edelivery-2
from: acme
to: globex
service: {value: reports, type: urn:example:services}
actions: [Deliver]
