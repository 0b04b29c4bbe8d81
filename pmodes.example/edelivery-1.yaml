# eDelivery AS4 1.x: RSA, and payloads as compressed attachments.

pmode: edelivery-documents
profile: edelivery-1
from: acme
to: globex
service: {value: documents, type: urn:example:services}
actions: [Deliver]
four_corner: true   # every message names its originalSender and finalRecipient
