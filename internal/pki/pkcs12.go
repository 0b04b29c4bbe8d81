package pki

import (
	"crypto/x509"
	"encoding/asn1"
	"errors"
	"fmt"
	"slices"

	"software.sslmate.com/src/go-pkcs12"
)

func (c *contents) addPKCS12(der []byte, passwords []string) error {
	for _, password := range slices.Concat(passwords, []string{""}) {
		key, leaf, chain, err := pkcs12.DecodeChain(der, password)
		switch {
		case err == nil:
			c.keys = append(c.keys, key)
			c.certs = slices.Concat(c.certs, []*x509.Certificate{leaf}, chain)
			return nil
		case errors.Is(err, pkcs12.ErrIncorrectPassword):
			continue
		case c.addStore(der, password):
			return nil
		case password != "" && !hasMAC(der):
			continue
		}
		return fmt.Errorf("unreadable PKCS#12 file (%w); convert it with `openssl pkcs12 -in FILE -nodes -out NEW.pem`", err)
	}
	if len(passwords) == 0 {
		return errors.New("this PKCS#12 file needs a password, and none is given; " +
			"for keys/ and TLS files, list it under key_passwords in msh.yaml; " +
			"elsewhere, `openssl pkcs12 -in FILE -nokeys -out NEW.pem` extracts the certificates")
	}
	return errors.New("none of the given passwords opens this PKCS#12 file")
}

// addStore reads a PKCS#12 file that holds no key or several.
func (c *contents) addStore(der []byte, password string) bool {
	if certs, err := pkcs12.DecodeTrustStore(der, password); err == nil {
		c.certs = append(c.certs, certs...)
		return true
	}
	if password == "" {
		der = withTwoSafes(der)
	}
	blocks, err := pkcs12.ToPEM(der, password) //nolint:staticcheck // deprecated for mislabelling keys; no other call returns several
	if err != nil {
		return false
	}
	for _, block := range blocks {
		if block.Type != "CERTIFICATE" {
			c.addKey(block.Bytes)
		} else if c.addCertificates(block.Bytes) != nil {
			return false
		}
	}
	return true
}

// pfx is the outer structure of PKCS#12 (RFC 7292 §4).
type pfx struct {
	Version  int
	AuthSafe dataContent
	MAC      asn1.RawValue `asn1:"optional"`
}

type dataContent struct {
	Type asn1.ObjectIdentifier
	Data []byte `asn1:"explicit,tag:0"`
}

func hasMAC(der []byte) bool {
	var p pfx
	_, err := asn1.Unmarshal(der, &p)
	return err == nil && len(p.MAC.FullBytes) > 0
}

// withTwoSafes adds an empty safe to a file that has one, as `openssl pkcs12 -export -nokeys` writes it:
// pkcs12.ToPEM insists on two. The MAC, which the caller has checked, no longer fits and is dropped.
func withTwoSafes(der []byte) []byte {
	var p pfx
	var safes []asn1.RawValue
	if _, err := asn1.Unmarshal(der, &p); err != nil {
		return der
	}
	if _, err := asn1.Unmarshal(p.AuthSafe.Data, &safes); err != nil || len(safes) != 1 {
		return der
	}
	var err error
	if p.AuthSafe.Data, err = asn1.Marshal([]any{safes[0], dataContent{p.AuthSafe.Type, []byte{0x30, 0}}}); err != nil {
		return der
	}
	padded, err := asn1.Marshal(pfx{Version: p.Version, AuthSafe: p.AuthSafe})
	if err != nil {
		return der
	}
	return padded
}
