package gateway

import (
	"example.com/msh/internal/pki"
	"example.com/msh/internal/wssec"
	"example.com/msh/pmode"
)

// This file turns a P-Mode's short names into the identifiers of WS-Security.

func keyTypeOf(suite string, usage pki.Usage) pki.KeyType {
	switch {
	case suite == pmode.SuiteRSA:
		return pki.RSA
	case suite == pmode.SuiteP256:
		return pki.EC
	case usage == pki.Encrypt:
		return pki.X25519
	}
	return pki.Ed25519
}

var (
	digests = map[string]string{
		"sha1": wssec.SHA1, "sha224": wssec.SHA224, "sha256": wssec.SHA256, "sha384": wssec.SHA384, "sha512": wssec.SHA512,
	}
	masks = map[string]string{
		"sha1": wssec.MGF1SHA1, "sha224": wssec.MGF1SHA224, "sha256": wssec.MGF1SHA256, "sha384": wssec.MGF1SHA384, "sha512": wssec.MGF1SHA512,
	}
	ciphers = map[string]string{
		"aes128-gcm": wssec.AES128GCM, "aes192-gcm": wssec.AES192GCM, "aes256-gcm": wssec.AES256GCM,
		"aes128-cbc": wssec.AES128CBC, "aes192-cbc": wssec.AES192CBC, "aes256-cbc": wssec.AES256CBC,
	}
	kdfs          = map[string]string{"hkdf": wssec.HKDF, "concat": wssec.ConcatKDF}
	keyReferences = map[string]wssec.KeyReference{
		"token": wssec.BinaryToken, "pkipath": wssec.PKIPath, "issuer-serial": wssec.IssuerSerial,
		"ski": wssec.SubjectKeyID, "x509-ski": wssec.X509SKI,
	}
	// signatures is by suite, then by digest.
	signatures = map[string]map[string]string{
		pmode.SuiteRSA:        {"sha1": wssec.RSASHA1, "sha256": wssec.RSASHA256, "sha384": wssec.RSASHA384, "sha512": wssec.RSASHA512},
		pmode.SuiteP256:       {"sha1": wssec.ECDSASHA1, "sha256": wssec.ECDSASHA256, "sha384": wssec.ECDSASHA384, "sha512": wssec.ECDSASHA512},
		pmode.SuiteCurve25519: {"sha1": wssec.Ed25519, "sha256": wssec.Ed25519, "sha384": wssec.Ed25519, "sha512": wssec.Ed25519},
	}
)

// policyOf says what a message may use under the terms.
func policyOf(terms *pmode.Terms) wssec.Policy {
	accepted := terms.Accepts()
	policy := wssec.Policy{
		Signatures:    translate(accepted.Digests, signatures[terms.Security.Suite]),
		Digests:       translate(accepted.Digests, digests),
		Encryptions:   translate(accepted.Ciphers, ciphers),
		OAEPDigests:   translate(accepted.OAEPDigests, digests),
		MGFs:          translate(accepted.OAEPMasks, masks),
		KDFs:          translate(accepted.KDFs, kdfs),
		KeyTransports: []string{wssec.KWAES128, wssec.KWAES192, wssec.KWAES256},
	}
	switch terms.Security.Suite {
	case pmode.SuiteRSA:
		policy.KeyTransports = []string{wssec.RSAOAEP, wssec.RSAOAEPMGF1P}
	case pmode.SuiteP256:
		policy.Agreements = []string{wssec.ECDHES}
	case pmode.SuiteCurve25519:
		policy.Agreements = []string{wssec.X25519}
	}
	return policy
}

func translate(names []string, table map[string]string) []string {
	uris := make([]string, len(names))
	for i, name := range names {
		uris[i] = table[name]
	}
	return uris
}
