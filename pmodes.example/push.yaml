# The least that works. acme pushes; each message is compressed, signed and
# encrypted, and retried until globex returns a signed Receipt.

pmode: invoices
from: acme
to: globex
service: urn:example:billing
actions: [SubmitInvoice]
