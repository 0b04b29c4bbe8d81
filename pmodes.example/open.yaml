# globex takes tenders from anyone with a certificate under the CA, whose common
# name is the PartyId in the message.

pmode: tenders
from:
  - acme                    # a party that has a card here is never "anyone", so list it
  - trust: [community-ca.pem]
    revocation: required    # refuse a certificate whose status cannot be checked
to: globex
service: urn:example:tendering
actions: [SubmitTender]
