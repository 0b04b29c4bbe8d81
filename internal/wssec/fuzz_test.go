package wssec

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"strings"
	"testing"
	"time"

	"example.com/msh/internal/soap"
)

// FuzzSecurityHeader checks that every refusal has one class, and that whatever passes has the content that was sent.
func FuzzSecurityHeader(f *testing.F) {
	for _, s := range suites() {
		f.Add(send(f, s.sign, s.encrypt).envelope)
	}
	f.Add(send(f, signingWith("p256"), encryptingFor("x25519"), testParts()...).envelope)
	env := parse(plainEnvelope)
	must(addTimestamp(env, noon, time.Minute))
	must(AddUsernameToken(env, UsernameOptions{Role: RoleEbMS, Username: "u", Password: "p", Digest: true}))
	f.Add(string(env.Bytes()))
	want := canonicalOrder(env)

	f.Fuzz(func(t *testing.T, envelope string) {
		env, _, err := receive(message{envelope: envelope}, Policy{AllowSHA1: true, AllowCBC: true})
		switch {
		case errors.Is(err, errUnreadable):
			return
		case err != nil && len(classesOf(err)) != 1:
			t.Errorf("%v has the classes %v", err, classesOf(err))
		case err == nil && canonicalOrder(env) != want:
			t.Errorf("a changed Body passed: %s", soap.Serialize(env.Body))
		}
		h, _ := Examine(parse(envelope))
		must(h.Inspect(nil, nil))
	})
}

// BenchmarkReceive sets all steps of receiving, XML parsing included, beside the RSA operations among them.
func BenchmarkReceive(b *testing.B) {
	opts := encryptingFor("rsa")
	opts.Body = false
	m := send(b, signingWith("rsa"), opts, part{"p@example.com", "application/gzip", strings.Repeat("x", 2300)})
	b.Run("whole", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if _, _, err := receive(m, Policy{}); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("rsa", func(b *testing.B) {
		key, digest := testKeys()["rsa"].Key.(*rsa.PrivateKey), make([]byte, 32)
		signature := must(key.Sign(rand.Reader, digest, crypto.SHA256))
		wrapped := must(Read(parse(m.envelope))).keys[0]
		for b.Loop() {
			must(wrapped.unwrap(key))
			if err := rsa.VerifyPKCS1v15(&key.PublicKey, crypto.SHA256, digest, signature); err != nil {
				b.Fatal(err)
			}
		}
	})
}
