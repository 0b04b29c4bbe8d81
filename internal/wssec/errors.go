package wssec

import (
	"encoding/base64"
	"errors"
	"fmt"
)

// The classes of a message's faults, for errors.Is.
var (
	// ErrAuthentication is EBMS:0101.
	ErrAuthentication = errors.New("authentication failed")
	// ErrDecryption is EBMS:0102. Its text gives the operator the cause. The sender must get one fixed answer
	// instead, or it has an oracle for RSA-OAEP and for CBC padding.
	ErrDecryption = errors.New("decryption failed")
	// ErrPolicy is EBMS:0103. Such an error is a *PolicyError.
	ErrPolicy = errors.New("security policy not met")
)

// ErrNotXML is the error of DigestAttachment for content that has an XML media type and cannot be read as XML.
var ErrNotXML = errors.New("the content is not well-formed XML")

// PolicyError names something that the Policy does not allow, or that is not implemented.
type PolicyError struct {
	What        string // such as "signature algorithm"
	Value       string // mostly a URI
	Unsupported bool   // no Policy would allow it
}

func (e *PolicyError) Error() string {
	if e.Unsupported {
		return fmt.Sprintf("%s %.200q is not supported", e.What, e.Value)
	}
	return fmt.Sprintf("%s %.200q is not allowed", e.What, e.Value)
}

func (e *PolicyError) Unwrap() error { return ErrPolicy }

func unsupported(what, value string) error {
	return &PolicyError{What: what, Value: value, Unsupported: true}
}

// DigestError says that content is not what was signed. Its class is ErrAuthentication, except for content that
// came out of CBC: there it is ErrDecryption, so that good padding cannot be told from bad.
type DigestError struct {
	URI              string
	Signed, Computed []byte
	class            error
}

func (e *DigestError) Error() string {
	return fmt.Sprintf("reference %.200q was signed with digest %s, but its content has digest %s",
		e.URI, base64.StdEncoding.EncodeToString(e.Signed), base64.StdEncoding.EncodeToString(e.Computed))
}

func (e *DigestError) Unwrap() error { return e.class }

// UnknownKeyError says that the message names a certificate that is not among those given. Its class is
// ErrAuthentication for the signer's certificate and ErrDecryption for the recipient's.
type UnknownKeyError struct {
	Wanted string // how the message describes the certificate
	class  error
}

func (e *UnknownKeyError) Error() string {
	if errors.Is(e.class, ErrDecryption) {
		return "the message is encrypted for a certificate whose key is not here: " + e.Wanted
	}
	return "the message is signed with an unknown certificate: " + e.Wanted
}

func (e *UnknownKeyError) Unwrap() error { return e.class }

// fault is any other error of a class.
type fault struct {
	class error
	text  string
}

func (e *fault) Error() string { return e.text }
func (e *fault) Unwrap() error { return e.class }

func failf(class error, format string, args ...any) error {
	return &fault{class, fmt.Sprintf(format, args...)}
}

// classify puts err in a class, unless it is about policy.
func classify(class, err error) error {
	if err == nil || errors.Is(err, ErrPolicy) {
		return err
	}
	return &fault{class, err.Error()}
}
