# An order and its answer. The answer is submitted with ref_to_message_id.

pmode: orders
from: {party: globex, role: Buyer}
to: {party: acme, role: Seller}
service: urn:example:ordering
actions: [PlaceOrder]
properties: [OrderNumber]   # every order must carry this message property
payloads:
  - {content_type: application/xml, max_size: 10MiB}
  - {content_type: image/*, required: false}
---
pmode: order-answers
reply_to: orders            # acme stays the Seller, and globex the Buyer
from: acme
to: globex
service: urn:example:ordering
actions: [AcceptOrder, RejectOrder]
