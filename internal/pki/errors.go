package pki

import (
	"crypto/x509"
	"fmt"
	"regexp"
	"time"
)

// UntrustedError says that a certificate is neither pinned nor issued to the expected subject under an anchor.
type UntrustedError struct {
	Certificate *x509.Certificate // nil if none was presented
	Reason      string
}

func (e *UntrustedError) Error() string {
	if e.Certificate == nil {
		return e.Reason
	}
	return describe(e.Certificate) + " is not trusted: " + e.Reason
}

// ValidityError says that a certificate has expired or is not yet valid.
type ValidityError struct {
	Certificate *x509.Certificate
	Now         time.Time
}

// Expired tells an expired certificate from one that is not yet valid.
func (e *ValidityError) Expired() bool { return e.Now.After(e.Certificate.NotAfter) }

func (e *ValidityError) Error() string {
	c := e.Certificate
	if e.Expired() {
		return fmt.Sprintf("%s expired on %s (valid from %s)", describe(c), stamp(c.NotAfter), stamp(c.NotBefore))
	}
	return fmt.Sprintf("%s is not valid before %s (and then until %s)", describe(c), stamp(c.NotBefore), stamp(c.NotAfter))
}

// UsageError says that a certificate's key type or key usage does not allow what it was wanted for.
type UsageError struct {
	Certificate *x509.Certificate
	Usage       Usage
}

func (e *UsageError) Error() string {
	return fmt.Sprintf("the key type or key usage of %s does not allow %s", describe(e.Certificate), e.Usage)
}

// RevokedError says that the issuer has revoked a certificate of the chain.
type RevokedError struct {
	Certificate *x509.Certificate
	RevokedAt   time.Time
	Source      string // the URL that said so
}

func (e *RevokedError) Error() string {
	return fmt.Sprintf("%s was revoked on %s, according to %q", describe(e.Certificate), stamp(e.RevokedAt), e.Source)
}

// StatusUnknownError says that revocation could not be checked. It is the only error of Verify that is worth a retry.
type StatusUnknownError struct {
	Certificate *x509.Certificate
	Cause       error
}

func (e *StatusUnknownError) Error() string {
	// Operators search logs for the word, and a URL or a server's text may bring it in.
	return revokedWord.ReplaceAllString(
		fmt.Sprintf("could not check the revocation status of %s: %v", describe(e.Certificate), e.Cause), "[…]")
}

func (e *StatusUnknownError) Unwrap() error { return e.Cause }

var revokedWord = regexp.MustCompile(`(?i)revoked`)
