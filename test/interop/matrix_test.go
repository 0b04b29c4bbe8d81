//go:build interop

package interop

import (
	"fmt"
	"slices"
	"testing"

	"example.com/msh/client"
)

// TestPhase4 is the matrix of docs/interop.md.
func TestPhase4(t *testing.T) {
	t.Parallel()
	s := newStage(t, "-XX:TieredStopAtLevel=1") // a short run does not repay the second compiler
	for name, group := range map[string]func(*testing.T, *stage){
		"push": testPush, "signals": testSignals, "pull": testPull, "peppol": testPeppol, "field faults": testFieldFaults,
	} {
		t.Run(name, func(t *testing.T) { t.Parallel(); group(t, s) })
	}
}

func TestPhase4With200MB(t *testing.T) {
	t.Parallel()
	s, payload := newStage(t), noise(200_000_000)
	large := terms{phase4: signedAndEncrypted, unwired: true, edit: func(p *PMode) { p.Large = true }}
	inParallel(t, "msh sends", func(t *testing.T) { s.link(t, client.Out, large).mshPushes(payload) })
	inParallel(t, "phase4 sends", func(t *testing.T) { s.link(t, client.In, large).phase4Pushes(payload) })
}

func inParallel(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { t.Parallel(); test(t) })
}

const bodyWords = "Grüße aus dem Rumpf"

var (
	inTheBody = content{"application/xml", contentOf("", `<o:Order xmlns:o="urn:example:orders" xmlns:unused="urn:example:unused" b='2' a="1">
  <o:Note xml:lang="de">`+bodyWords+`</o:Note><o:Empty/></o:Order>`).open, true}

	// Their canonical forms differ from their bytes (SwA profile §5.4.2).
	awkwardXML = "<?xml version='1.0' encoding='UTF-8'?>\r\n<?style sheet?><!-- before -->\r\n" +
		"<a xmlns='urn:example:a' xmlns:unused='urn:example:unused' z='1\t2' b=\"&#x41;&quot;\">\r\n" +
		"  <b/><![CDATA[<&>]]><!-- within --><c xmlns=''>&#13;é</c>\n</a>\n<!-- after -->"
	awkwardText   = "unix\nmac\rdos\r\n\n\r\r\nlast\r"
	canonicalised = []content{
		contentOf("application/xml", awkwardXML), contentOf("text/xml", awkwardXML), contentOf("application/atom+xml", awkwardXML),
		contentOf("application/xml", "<?xml version='1.0' encoding='ISO-8859-1'?><a>\xe9</a>"),
		contentOf("application/xml", "\xef\xbb\xbf<a/>"), contentOf("application/xml", "\xff\xfe<\x00a\x00/\x00>\x00"),
		contentOf("text/plain", awkwardText), contentOf("text/csv", awkwardText), contentOf("application/json", awkwardText),
	}
	several = []content{anInvoice, noise(300_000), contentOf("text/plain", awkwardText), contentOf("application/pdf", "")}
)

// row is one line of the matrix.
type row struct {
	name string
	terms
	payloads []content        // an invoice by default
	wire     []string         // for requireWire
	only     client.Direction // if phase4 lacks the other
}

func testPush(t *testing.T, s *stage) {
	for _, r := range slices.Concat(packagingRows(), referenceRows(), suiteRows(), profileRows()) {
		if r.payloads == nil {
			r.payloads = []content{anInvoice}
		}
		if r.only != client.In {
			inParallel(t, r.name+"/msh sends", func(t *testing.T) {
				l := s.link(t, client.Out, r.terms)
				l.mshPushes(r.payloads...)
				requireWire(t, l.toPhase4, r.wire...)
			})
		}
		if r.only != client.Out {
			inParallel(t, r.name+"/phase4 sends", func(t *testing.T) {
				l := s.link(t, client.In, r.terms)
				l.phase4Pushes(r.payloads...)
				requireWire(t, l.toMSH, r.wire...)
			})
		}
	}
}

func packagingRows() []row {
	signed := Security{Signature: "rsa-sha-256"}
	const plain, unencrypted = "compress: false\n", "security: {encrypt: false}\n"
	return []row{
		{name: "unsecured", terms: terms{msh: "security: {sign: false, encrypt: false}"}, wire: []string{"!SignedInfo", "!EncryptedData"}},
		{name: "signed, gzip", terms: terms{msh: unencrypted, phase4: signed}, wire: []string{"application/gzip", "!EncryptedData"}},
		{name: "signed", terms: terms{msh: unencrypted + plain, phase4: signed}, wire: []string{"INV-1", "!application/gzip"}},
		{name: "encrypted, gzip", terms: terms{phase4: signedAndEncrypted}, wire: []string{`MimeType="application/gzip"`, "aes128-gcm", "mgf1sha256"}},
		{name: "encrypted", terms: terms{msh: plain, phase4: signedAndEncrypted}, wire: []string{"!INV-1", "!application/gzip"}},
		{name: "several parts, gzip", terms: terms{phase4: signedAndEncrypted}, payloads: several},
		{name: "several parts", terms: terms{msh: plain, phase4: signedAndEncrypted}, payloads: several},
		{name: "no payload", terms: terms{phase4: signedAndEncrypted}, payloads: []content{}},
		{name: "XML and text, signed", terms: terms{msh: unencrypted + plain, phase4: signed}, payloads: canonicalised, wire: []string{awkwardXML, awkwardText}},
		{name: "XML and text, encrypted", terms: terms{msh: plain, phase4: signedAndEncrypted}, payloads: canonicalised},
		{name: "Body, signed", terms: terms{msh: unencrypted, phase4: signed}, payloads: []content{inTheBody}, wire: []string{bodyWords}},
		{name: "Body, encrypted", terms: terms{phase4: signedAndEncrypted}, payloads: []content{inTheBody}, wire: []string{"!" + bodyWords}},
		{name: "Body and parts, signed", terms: terms{msh: unencrypted, phase4: signed}, payloads: []content{inTheBody, anInvoice}},
		{name: "Body and parts, encrypted", terms: terms{phase4: signedAndEncrypted}, payloads: []content{inTheBody, anInvoice},
			wire: []string{"!" + bodyWords}, only: client.Out},
		{name: "SOAP 1.1", terms: terms{msh: `soap: "1.1"`, phase4: signedAndEncrypted, edit: func(p *PMode) { p.SOAP = "1.1" }},
			wire: []string{"http://schemas.xmlsoap.org/soap/envelope/"}},
		{name: "UsernameToken", wire: []string{"#PasswordDigest"}, terms: terms{msh: "security: {username_token: digest}",
			settings: "secrets: {acme: {username: user, password: sésame}, globex: {username: user, password: sésame}}",
			phase4: Security{Signature: "rsa-sha-256", Encryption: "aes128-gcm", Timestamp: true,
				Token: &Token{Username: "user", Password: "sésame", Digest: true}}}},
	}
}

func referenceRows() (rows []row) {
	for _, form := range []struct {
		msh, phase4, wire string
		only              client.Direction
	}{
		{"token", "bst", "#X509v3", ""},
		{"issuer-serial", "issuer-serial", "X509IssuerSerial", ""},
		{"ski", "ski", "#X509SubjectKeyIdentifier", ""},
		{"x509-ski", "x509-ski", "X509SKI>", client.In},
		{"token", "thumbprint", "#ThumbprintSHA1", client.In},
	} {
		r := row{name: "key by " + form.phase4, wire: []string{form.wire}, only: form.only,
			terms: terms{msh: "security: {key_reference: " + form.msh + "}", phase4: signedAndEncrypted}}
		if r.phase4.EncryptReference = form.phase4; form.phase4 != "x509-ski" { // WSS4J cannot sign with that
			r.phase4.SignReference = form.phase4
		}
		if form.phase4 != "bst" && form.phase4 != "x509-ski" {
			r.wire = append(r.wire, "!BinarySecurityToken")
		}
		rows = append(rows, r)
	}
	return append(rows, row{name: "key by pkipath", wire: []string{"#X509PKIPathv1"}, terms: terms{keys: "chain",
		msh:    "security: {key_reference: {sign: pkipath}}",
		phase4: Security{Signature: "rsa-sha-256", SignReference: "pkipath", Encryption: "aes128-gcm"}}})
}

var (
	curve25519 = Security{Signature: "eddsa-ed25519", Encryption: "aes128-gcm", KeyTransport: "x25519-hkdf", EncryptReference: "ski"}
	p256       = Security{Signature: "ecdsa-sha-256", Encryption: "aes128-gcm", KeyTransport: "ecdh-hkdf", EncryptReference: "ski"}
)

func suiteRows() (rows []row) {
	add := func(name, keys, msh string, phase4 Security, edit func(*Security), only client.Direction, wire ...string) {
		if edit != nil {
			edit(&phase4)
		}
		rows = append(rows, row{name: name, terms: terms{keys: keys, msh: "security: {" + msh + "}", phase4: phase4}, wire: wire, only: only})
	}
	cipher := func(name string) func(*Security) { return func(s *Security) { s.Encryption = name } }
	add("RSA-4096, AES-256", "rsa-4096", "cipher: aes256-gcm", signedAndEncrypted, cipher("aes256-gcm"), "", "aes256-gcm")
	add("AES-128-CBC", "rsa", "cipher: aes128-cbc", signedAndEncrypted, cipher("aes128-cbc"), "", "aes128-cbc")
	add("AES-256-CBC", "rsa", "cipher: aes256-cbc", signedAndEncrypted, cipher("aes256-cbc"), "", "aes256-cbc")
	add("RSA-SHA512", "rsa", "digest: sha512", signedAndEncrypted, func(s *Security) { s.Signature = "rsa-sha-512" }, "", "rsa-sha512")
	add("OAEP with SHA-1", "rsa", "", signedAndEncrypted, func(s *Security) { s.KeyTransport = "rsa-oaep-mgf1p" }, client.In, "rsa-oaep-mgf1p")
	add("curve25519", "curve25519", "suite: curve25519", curve25519, nil, "", "eddsa-ed25519", "#x25519", "#hkdf", "kw-aes128")
	add("curve25519, AES-256", "curve25519", "suite: curve25519, cipher: aes256-gcm", curve25519, cipher("aes256-gcm"), "", "aes256-gcm")
	add("p256, HKDF", "p256", "suite: p256", p256, nil, "", "ecdsa-sha256", "#ECDH-ES", "#hkdf")
	add("p256, ConcatKDF", "p256", "suite: p256, kdf: concat", p256, func(s *Security) { s.KeyTransport = "ecdh-concatkdf" }, "", "#ConcatKDF")
	return rows
}

func profileRows() []row {
	withPath := curve25519
	withPath.SignReference = "pkipath"
	return []row{
		{name: "edelivery-1", terms: terms{msh: "profile: edelivery-1\nfour_corner: true", phase4: signedAndEncrypted}},
		{name: "edelivery-2", terms: terms{msh: "profile: edelivery-2\nfour_corner: true", keys: "curve25519", phase4: withPath}, wire: []string{"#X509PKIPathv1"}},
		{name: "entsog-3", terms: entsog(3, "rsa", signedAndEncrypted), wire: []string{"eic-party-codes-x"}},
		{name: "entsog-4", terms: entsog(4, "curve25519", withPath), wire: []string{"eic-party-codes-x", "#x25519"}},
	}
}

func entsog(version int, keys string, security Security) terms {
	const (
		eic       = "http://www.entsoe.eu/eic-codes/eic-party-codes-x"
		agreement = "http://entsog.eu/communication/agreements/21X-EU-A-X0A0Y-Z/21X-EU-B-P0Q0R-S/1"
		service   = "http://edigas.org/service"
	)
	return terms{keys: keys, phase4: security, from: "role: ZSH", to: "role: ZSO",
		msh: fmt.Sprintf("profile: entsog-%d\nagreement: %s\nservice: {value: A06, type: %q}", version, agreement, service),
		edit: func(p *PMode) {
			p.From, p.To = Party{"21X-EU-A-X0A0Y-Z", eic, "ZSH"}, Party{"21X-EU-B-P0Q0R-S", eic, "ZSO"}
			p.Agreement, p.Service, p.ServiceType = agreement, "A06", service
		}}
}
