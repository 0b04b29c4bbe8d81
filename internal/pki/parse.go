package pki

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/asn1"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ParseCertificates returns the certificates, at least one, of a file in PEM, DER, PKCS#7 or PKCS#12,
// for which each password is tried.
func ParseCertificates(data []byte, passwords ...string) ([]*x509.Certificate, error) {
	c, err := parse(data, passwords)
	if err != nil {
		return nil, err
	}
	if len(c.certs) == 0 {
		return nil, fmt.Errorf("this is %s, not a certificate", c.instead())
	}
	return c.certs, nil
}

// contents is what one file holds.
type contents struct {
	certs  []*x509.Certificate
	keys   []crypto.PrivateKey
	keyErr error  // why a private key in the file is unusable
	other  string // the label of a PEM block that is neither
}

func (c *contents) instead() string {
	switch {
	case len(c.keys) > 0 || c.keyErr != nil:
		return "a private key"
	case len(c.certs) > 0:
		return "a certificate"
	case c.other != "":
		return fmt.Sprintf("a PEM block of type %q", c.other)
	}
	return "an empty store"
}

func parse(data []byte, passwords []string) (*contents, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, err
	}
	c := &contents{}
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return nil, errors.New("it is empty")
	case bytes.Contains(text, []byte(pemBegin)):
		return c, c.addPEM(string(text))
	}
	// XML and partners' forms carry a certificate as bare base64.
	if der, err := decodeBase64(string(text)); err == nil {
		data = der
	}
	return c, c.addDER(data, passwords)
}

const pemBegin = "-----BEGIN "

var pemBlock = regexp.MustCompile(`(?s)^([A-Z0-9 #]+)-----(.*?)-----END `)

// addPEM does without encoding/pem, which passes over an indented or damaged block in silence.
func (c *contents) addPEM(text string) error {
	for i, block := range strings.Split(text, pemBegin)[1:] {
		m := pemBlock.FindStringSubmatch(block)
		if m == nil {
			return fmt.Errorf("PEM block %d is cut short: it has no END line", i+1)
		}
		if err := c.addBlock(m[1], m[2]); err != nil {
			return fmt.Errorf("PEM block %d: %w", i+1, err)
		}
	}
	return nil
}

var errEncryptedKey = errors.New("the private key is encrypted; decrypt it with `openssl pkey -in FILE -out NEW`, " +
	"or put it in a PKCS#12 file, which may have a password")

func (c *contents) addBlock(label, body string) error {
	if label == "ENCRYPTED PRIVATE KEY" || strings.Contains(body, "Proc-Type:") {
		c.keyErr = errEncryptedKey
		return nil
	}
	der, err := decodeBase64(body)
	if err != nil {
		return fmt.Errorf("damaged: %w", err)
	}
	switch {
	case strings.HasSuffix(label, "PRIVATE KEY"):
		c.addKey(der)
	case label == "PKCS7":
		return c.addPKCS7(der)
	case strings.HasSuffix(label, "CERTIFICATE"):
		// OpenSSL's TRUSTED CERTIFICATE has trust settings after the certificate.
		var first asn1.RawValue
		if _, err := asn1.Unmarshal(der, &first); err != nil {
			return fmt.Errorf("damaged: %w", err)
		}
		return c.addCertificates(first.FullBytes)
	default:
		c.other = label
	}
	return nil
}

func decodeBase64(s string) ([]byte, error) {
	return base64.StdEncoding.DecodeString(strings.Join(strings.Fields(s), ""))
}

// addDER tells the formats apart by their first two fields.
func (c *contents) addDER(der []byte, passwords []string) error {
	var head struct{ First, Second asn1.RawValue }
	if _, err := asn1.Unmarshal(der, &head); err != nil {
		if bytes.HasPrefix(der, []byte{0xfe, 0xed, 0xfe, 0xed}) {
			return errors.New("this is a JKS keystore; convert it with `keytool -importkeystore -deststoretype PKCS12`")
		}
		return errors.New("it is not PEM, DER or PKCS#12, or it is cut short")
	}
	switch {
	case head.First.Tag == asn1.TagOID:
		return c.addPKCS7(der)
	case head.First.Tag == asn1.TagInteger && bytes.Equal(head.First.Bytes, []byte{3}):
		return c.addPKCS12(der, passwords)
	case head.First.Tag == asn1.TagInteger:
		c.addKey(der)
	case head.Second.Tag == asn1.TagOctetString:
		c.keyErr = errEncryptedKey
	case head.Second.Tag == asn1.TagBitString:
		return errors.New("this is a bare public key, without a certificate")
	default:
		return c.addCertificates(der)
	}
	return nil
}

func (c *contents) addCertificates(der []byte) error {
	certs, err := x509.ParseCertificates(der)
	if err != nil {
		return fmt.Errorf("unreadable certificate: %w", err)
	}
	c.certs = append(c.certs, certs...)
	return nil
}

func (c *contents) addKey(der []byte) {
	if key, err := x509.ParsePKCS8PrivateKey(der); err == nil {
		c.keys = append(c.keys, key)
	} else if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		c.keys = append(c.keys, key)
	} else if key, err := x509.ParseECPrivateKey(der); err == nil {
		c.keys = append(c.keys, key)
	} else {
		c.keyErr = errors.New("the private key is damaged, or is not RSA, Ed25519, X25519, P-256, P-384 or P-521 in PKCS#8, PKCS#1 or SEC1")
	}
}

// addPKCS7 reads the certificates of a SignedData (RFC 5652 §5.1), the .p7b in which CAs hand out chains.
func (c *contents) addPKCS7(der []byte) error {
	var info struct {
		Type       asn1.ObjectIdentifier
		SignedData struct {
			Version          int
			Digests, Content asn1.RawValue
			Certificates     asn1.RawValue `asn1:"optional,tag:0"`
		} `asn1:"explicit,tag:0"`
	}
	if _, err := asn1.Unmarshal(der, &info); err != nil {
		return fmt.Errorf("unreadable PKCS#7: %w", err)
	}
	return c.addCertificates(info.SignedData.Certificates.Bytes)
}
