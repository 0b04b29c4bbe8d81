package wssec

import (
	"crypto"
	_ "crypto/sha1" // each registers its crypto.Hash
	_ "crypto/sha256"
	_ "crypto/sha512"
	"crypto/x509"
)

// Namespaces that other packages meet.
const (
	Namespace          = wssPrefix + "wssecurity-secext-1.0.xsd"
	UtilityNamespace   = wssPrefix + "wssecurity-utility-1.0.xsd"
	SignatureNamespace = "http://www.w3.org/2000/09/xmldsig#"
)

const (
	wssPrefix = "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-"

	nsWSSE   = Namespace
	nsWSU    = UtilityNamespace
	nsDS     = SignatureNamespace
	nsWSSE11 = "http://docs.oasis-open.org/wss/oasis-wss-wssecurity-secext-1.1.xsd"
	nsDS11   = "http://www.w3.org/2009/xmldsig11#"
	nsMore01 = "http://www.w3.org/2001/04/xmldsig-more#"
	nsMore21 = "http://www.w3.org/2021/04/xmldsig-more#"
	nsXenc   = "http://www.w3.org/2001/04/xmlenc#"
	nsXenc11 = "http://www.w3.org/2009/xmlenc11#"
	nsSwA    = "http://docs.oasis-open.org/wss/oasis-wss-SwAProfile-1.1#"

	exclusiveC14N       = "http://www.w3.org/2001/10/xml-exc-c14n#"
	envelopedTransform  = nsDS + "enveloped-signature"
	contentTransform    = nsSwA + "Attachment-Content-Signature-Transform"
	ciphertextTransform = nsSwA + "Attachment-Ciphertext-Transform"

	typeContent            = nsXenc + "Content"
	typeElement            = nsXenc + "Element"
	typeAttachmentContent  = nsSwA + "Attachment-Content-Only"
	typeAttachmentComplete = nsSwA + "Attachment-Complete"

	base64Binary      = wssPrefix + "soap-message-security-1.0#Base64Binary"
	tokenX509         = wssPrefix + "x509-token-profile-1.0#X509v3"
	tokenPKIPath      = wssPrefix + "x509-token-profile-1.0#X509PKIPathv1"
	identifierSKI     = wssPrefix + "x509-token-profile-1.0#X509SubjectKeyIdentifier"
	identifierSHA1    = "http://docs.oasis-open.org/wss/oasis-wss-soap-message-security-1.1#ThumbprintSHA1"
	tokenEncryptedKey = "http://docs.oasis-open.org/wss/oasis-wss-soap-message-security-1.1#EncryptedKey"
	passwordText      = wssPrefix + "username-token-profile-1.0#PasswordText"
	passwordDigest    = wssPrefix + "username-token-profile-1.0#PasswordDigest"
)

// Digest algorithms.
const (
	SHA1   = nsDS + "sha1"
	SHA224 = nsMore01 + "sha224"
	SHA256 = nsXenc + "sha256"
	SHA384 = nsMore01 + "sha384"
	SHA512 = nsXenc + "sha512"
)

// Signature algorithms.
const (
	RSASHA1     = nsDS + "rsa-sha1"
	RSASHA256   = nsMore01 + "rsa-sha256"
	RSASHA384   = nsMore01 + "rsa-sha384"
	RSASHA512   = nsMore01 + "rsa-sha512"
	ECDSASHA1   = nsMore01 + "ecdsa-sha1"
	ECDSASHA256 = nsMore01 + "ecdsa-sha256"
	ECDSASHA384 = nsMore01 + "ecdsa-sha384"
	ECDSASHA512 = nsMore01 + "ecdsa-sha512"
	Ed25519     = nsMore21 + "eddsa-ed25519"
)

// Content encryption algorithms. WSS4J refuses the 192-bit ones while its Basic Security Profile checks are on.
const (
	AES128GCM = nsXenc11 + "aes128-gcm"
	AES192GCM = nsXenc11 + "aes192-gcm"
	AES256GCM = nsXenc11 + "aes256-gcm"
	AES128CBC = nsXenc + "aes128-cbc"
	AES192CBC = nsXenc + "aes192-cbc"
	AES256CBC = nsXenc + "aes256-cbc"
)

// Key transport algorithms, and the mask generation functions of RSAOAEP.
const (
	RSAOAEP      = nsXenc11 + "rsa-oaep"
	RSAOAEPMGF1P = nsXenc + "rsa-oaep-mgf1p" // always masks with MGF1SHA1

	MGF1SHA1   = nsXenc11 + "mgf1sha1"
	MGF1SHA224 = nsXenc11 + "mgf1sha224"
	MGF1SHA256 = nsXenc11 + "mgf1sha256"
	MGF1SHA384 = nsXenc11 + "mgf1sha384"
	MGF1SHA512 = nsXenc11 + "mgf1sha512"
)

// Key agreement, key derivation and key wrap algorithms.
const (
	X25519 = nsMore21 + "x25519"
	ECDHES = nsXenc11 + "ECDH-ES"

	HKDF      = nsMore21 + "hkdf"
	ConcatKDF = nsXenc11 + "ConcatKDF"

	KWAES128 = nsXenc + "kw-aes128"
	KWAES192 = nsXenc + "kw-aes192"
	KWAES256 = nsXenc + "kw-aes256"
)

const hmacSHA256 = nsMore01 + "hmac-sha256"

type signatureAlgorithm struct {
	key  x509.PublicKeyAlgorithm
	hash crypto.Hash // zero where the message itself is signed
}

type contentAlgorithm struct {
	keySize int
	cbc     bool
}

var (
	digestAlgorithms = map[string]crypto.Hash{
		SHA1: crypto.SHA1, SHA224: crypto.SHA224, SHA256: crypto.SHA256, SHA384: crypto.SHA384, SHA512: crypto.SHA512,
		nsXenc + "sha384": crypto.SHA384, // its name in XML Encryption 1.1 §5.8.3
	}
	signatureAlgorithms = map[string]signatureAlgorithm{
		RSASHA1: {x509.RSA, crypto.SHA1}, RSASHA256: {x509.RSA, crypto.SHA256},
		RSASHA384: {x509.RSA, crypto.SHA384}, RSASHA512: {x509.RSA, crypto.SHA512},
		ECDSASHA1: {x509.ECDSA, crypto.SHA1}, ECDSASHA256: {x509.ECDSA, crypto.SHA256},
		ECDSASHA384: {x509.ECDSA, crypto.SHA384}, ECDSASHA512: {x509.ECDSA, crypto.SHA512},
		Ed25519: {key: x509.Ed25519},
	}
	contentAlgorithms = map[string]contentAlgorithm{
		AES128GCM: {16, false}, AES192GCM: {24, false}, AES256GCM: {32, false},
		AES128CBC: {16, true}, AES192CBC: {24, true}, AES256CBC: {32, true},
	}
	maskAlgorithms = map[string]crypto.Hash{
		MGF1SHA1: crypto.SHA1, MGF1SHA224: crypto.SHA224, MGF1SHA256: crypto.SHA256,
		MGF1SHA384: crypto.SHA384, MGF1SHA512: crypto.SHA512,
	}
	prfAlgorithms = map[string]crypto.Hash{
		hmacSHA256: crypto.SHA256, nsMore01 + "hmac-sha384": crypto.SHA384, nsMore01 + "hmac-sha512": crypto.SHA512,
	}
	wrapKeySizes = map[string]int{KWAES128: 16, KWAES192: 24, KWAES256: 32}
)

func lookup[T any](table map[string]T, what, uri string) (T, error) {
	algorithm, ok := table[uri]
	if !ok {
		return algorithm, unsupported(what, uri)
	}
	return algorithm, nil
}

func sum(h crypto.Hash, data []byte) []byte {
	state := h.New()
	state.Write(data)
	return state.Sum(nil)
}
