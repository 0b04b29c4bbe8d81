# The files of this folder load together, unchanged, at each party's gateway.
# Copy what you need into pmodes/, with the certificates that it names.
#
# msh init writes your own card. A partner sends you theirs.

party: acme
url: https://as4.acme.example/as4
certificates: [acme.crt]   # a file beside this one; it may hold a certificate for each suite
---
party: globex
id: "5790000435951"        # eb:PartyId; the party's name by default
type: urn:oasis:names:tc:ebcore:partyid-type:iso6523:0088
url: https://as4.globex.example/as4
certificates: [globex.crt]
