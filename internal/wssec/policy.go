package wssec

import (
	"cmp"
	"crypto"
	"slices"
)

// Policy says what a received message may use. An empty list allows all that is implemented, except that SHA-1 in
// signatures and CBC must be listed or switched on. So the zero Policy is safe.
type Policy struct {
	Signatures  []string
	Digests     []string
	Encryptions []string // content encryption

	KeyTransports []string // the EncryptedKey's own method: RSAOAEP, RSAOAEPMGF1P or a key wrap
	OAEPDigests   []string
	MGFs          []string
	Agreements    []string
	KDFs          []string

	AllowSHA1  bool // where Signatures or Digests is empty
	AllowCBC   bool // where Encryptions is empty
	MinRSABits int  // of the signer's key; 2048 if zero
}

// Enforce returns a *PolicyError for the first thing in the header that p does not allow. The signer's key may not
// be known yet, so its size is left to VerifySignedInfo. Whether the message must be signed or encrypted at all is
// for the caller to check.
func (h *Header) Enforce(p Policy) error {
	if h.refusal != nil {
		return h.refusal
	}
	h.minRSABits = cmp.Or(p.MinRSABits, 2048)
	if h.signature != nil {
		if err := p.checkSignature(h.signature); err != nil {
			return err
		}
	}
	for _, data := range h.encryptedData() {
		err := cmp.Or(
			allow(p.Encryptions, "content encryption algorithm", data.method),
			allowWeak(p.Encryptions, data.algorithm.cbc && !p.AllowCBC, "content encryption algorithm", data.method))
		if err != nil {
			return err
		}
	}
	for _, key := range h.keys {
		if err := p.checkKey(key); err != nil {
			return err
		}
	}
	return nil
}

func (p *Policy) checkSignature(s *signature) error {
	err := cmp.Or(
		allow(p.Signatures, "signature algorithm", s.method),
		allowWeak(p.Signatures, s.algorithm.hash == crypto.SHA1 && !p.AllowSHA1, "signature algorithm", s.method))
	for _, ref := range s.references {
		err = cmp.Or(err,
			allow(p.Digests, "digest algorithm", ref.DigestMethod),
			allowWeak(p.Digests, ref.hash == crypto.SHA1 && !p.AllowSHA1, "digest algorithm", ref.DigestMethod))
	}
	return err
}

func (p *Policy) checkKey(key *encryptedKey) error {
	err := allow(p.KeyTransports, "key transport algorithm", key.method)
	if key.agreement != nil {
		return cmp.Or(err,
			allow(p.Agreements, "key agreement algorithm", key.agreement.method),
			allow(p.KDFs, "key derivation algorithm", key.agreement.kdf.method))
	}
	return cmp.Or(err,
		allow(p.OAEPDigests, "RSA-OAEP digest algorithm", key.transport.digest),
		allow(p.MGFs, "RSA-OAEP mask generation function", key.transport.mgf))
}

func allow(list []string, what, value string) error {
	if len(list) > 0 && !slices.Contains(list, value) {
		return &PolicyError{What: what, Value: value}
	}
	return nil
}

// allowWeak refuses a weak algorithm that only an empty list would let through.
func allowWeak(list []string, weak bool, what, value string) error {
	if weak && len(list) == 0 {
		return &PolicyError{What: what, Value: value}
	}
	return nil
}
