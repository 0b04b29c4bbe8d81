package pki

import (
	"crypto/x509"
	"fmt"
	"slices"
	"time"
)

// Select chooses among a party's certificates the newest that has the key type, allows the usage and is valid now.
// It returns that one first, then as much of its chain as certs holds. If none fits, the error tells of the nearest
// miss: a *ValidityError, a *UsageError, or that there is no certificate of the type.
func Select(certs []*x509.Certificate, keyType KeyType, usage Usage, now time.Time) ([]*x509.Certificate, error) {
	var best, outOfDate, unsuited *x509.Certificate
	for _, cert := range certs {
		switch {
		case TypeOf(cert) != keyType || isChain(cert, certs):
		case !Allows(cert, usage):
			unsuited = newer(unsuited, cert)
		case checkValidity(cert, now) != nil:
			outOfDate = newer(outOfDate, cert)
		default:
			best = newer(best, cert)
		}
	}
	switch {
	case best != nil:
		return ChainOf(best, certs), nil
	case outOfDate != nil:
		return nil, checkValidity(outOfDate, now)
	case unsuited != nil:
		return nil, &UsageError{Certificate: unsuited, Usage: usage}
	}
	return nil, fmt.Errorf("no %s certificate for %s", keyType, usage)
}

// Leaves returns those of a party's certificates that stand for the party, leaving out the CAs that issued them.
func Leaves(certs []*x509.Certificate) []*x509.Certificate {
	return slices.DeleteFunc(slices.Clone(certs), func(c *x509.Certificate) bool { return isChain(c, certs) })
}

// isChain reports whether cert is in the list only as the issuer of another. An X25519 key cannot sign its own
// certificate, so the party's Ed25519 key may have done that and still is the party's.
func isChain(cert *x509.Certificate, certs []*x509.Certificate) bool {
	return slices.ContainsFunc(certs, func(child *x509.Certificate) bool {
		return namesIssuer(child, cert) && (TypeOf(child) != X25519 || TypeOf(cert) != Ed25519)
	})
}

func newer(a, b *x509.Certificate) *x509.Certificate {
	if a == nil || b.NotBefore.After(a.NotBefore) || b.NotBefore.Equal(a.NotBefore) && b.NotAfter.After(a.NotAfter) {
		return b
	}
	return a
}

// ChainOf returns a certificate, and then as many of its issuers as certs holds.
func ChainOf(leaf *x509.Certificate, certs []*x509.Certificate) []*x509.Certificate {
	chain := []*x509.Certificate{leaf}
	for {
		var issuer *x509.Certificate
		for _, cert := range certs {
			if namesIssuer(chain[len(chain)-1], cert) && !slices.ContainsFunc(chain, cert.Equal) {
				issuer = newer(issuer, cert)
			}
		}
		if issuer == nil {
			return chain
		}
		chain = append(chain, issuer)
	}
}
