package wssec

import (
	"crypto"
	"errors"
	"slices"

	"example.com/msh/internal/soap"
	"example.com/msh/mime"
)

// Survey is what can be said of the Security headers of a captured message, even one that Read refuses.
// It serves offline inspection. A receiver must use Read.
type Survey struct {
	Signed, Encrypted, UsernameToken bool

	// Header can Inspect the signature, unless SignatureFault says why not.
	Header         *Header
	SignatureFault error
	// Fault is why Read refuses the message, or nil.
	Fault error
}

// NewSurvey reads the signature on its own, so that a fault in a token or in the encryption does not hide it.
func NewSurvey(env *soap.Envelope) *Survey {
	s := &Survey{}
	// What is encrypted, without how.
	bare := &Header{env: env, parts: map[string]*encryptedData{}}
	for _, el := range soap.Children(env.Body, nsXenc, "EncryptedData") {
		bare.body, s.Encrypted = append(bare.body, &encryptedData{element: el}), true
	}
	for _, security := range soap.Children(env.Header, nsWSSE, "Security") {
		s.Signed = s.Signed || soap.Child(security, nsDS, "Signature") != nil
		s.UsernameToken = s.UsernameToken || soap.Child(security, nsWSSE, "UsernameToken") != nil
		for _, el := range soap.Children(security, nsXenc, "EncryptedData") {
			s.Encrypted = true
			uri := soap.PlainAttr(soap.Child(soap.Child(el, nsXenc, "CipherData"), nsXenc, "CipherReference"), "URI")
			if id, ok := mime.ContentIDFromURL(uri); ok {
				bare.parts[id] = &encryptedData{element: el}
			}
		}
	}
	if s.Header, s.Fault = Read(env); s.Fault != nil {
		s.Header, s.SignatureFault = bare, bare.readSignatureAlone()
	}
	s.Encrypted = s.Encrypted || s.Header.Encrypted()
	if s.Signed && !s.Header.Signed() && s.SignatureFault == nil {
		s.SignatureFault = &PolicyError{What: "a signature for the SOAP role", Value: foreignSignatureRole(env), Unsupported: true}
	}
	return s
}

func (h *Header) readSignatureAlone() error {
	headers, err := securityHeaders(h.env)
	if err != nil {
		return err
	}
	if h.ids, err = indexIDs(h.env); err != nil {
		return err
	}
	h.signature, err = readSignature(headers[""], h.ids)
	return err
}

func foreignSignatureRole(env *soap.Envelope) string {
	for _, security := range soap.Children(env.Header, nsWSSE, "Security") {
		if soap.Child(security, nsDS, "Signature") != nil {
			return env.Role(security)
		}
	}
	return ""
}

// Unwrap is Header.Unwrap for private keys that come without their certificates: it tries each on each content key.
// It tells whether a key unwraps, so its result must never reach the message's sender.
func (s *Survey) Unwrap(keys []crypto.PrivateKey) error {
	if s.Fault != nil {
		return s.Fault
	}
	opened := map[*encryptedKey][]byte{}
	for _, wrapped := range s.Header.keys {
		for _, private := range keys {
			if key, err := wrapped.unwrap(private); err == nil {
				opened[wrapped] = key
				break
			}
		}
	}
	for _, data := range s.Header.encryptedData() {
		i := slices.IndexFunc(data.keys, func(k *encryptedKey) bool { return opened[k] != nil })
		if i < 0 {
			return errors.New("no key given opens the message, which is encrypted for " + data.keys[0].recipient.describe())
		}
		key := opened[data.keys[i]]
		if len(key) != len(data.algorithm.randomKey()) {
			return failf(ErrDecryption, "a content key of %d bytes does not fit %s", len(key), data.method)
		}
		var err error
		if data.cipher, err = data.algorithm.newCipher(key); err != nil {
			return err
		}
	}
	return nil
}
