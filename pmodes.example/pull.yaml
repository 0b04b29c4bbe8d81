# globex fetches its statements from acme, and posts the Receipts afterwards.
# For this it needs no url and no listener.

pmode: statements
from: acme                # who sends the UserMessage, though globex opens the connection
to: globex
service: urn:example:billing
actions: [SendStatement]
binding: pull
mpc: urn:example:mpc:statements
pull: {interval: 1m, authorize: signature}
expires: 168h             # a statement that waits longer than a week fails
