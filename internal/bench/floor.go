package bench

import (
	"bytes"
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"errors"
	"io"

	"github.com/klauspost/compress/gzip"
)

// The sizes of the XML that a signature covers beside the payload. The floor hashes so many bytes, and parses none.
const (
	headerSize     = 1600
	signedInfoSize = 1400
	receiptSize    = 2000
)

// Floor is the work that no receiver of a compressed, signed and encrypted message can avoid, with RSA-2048,
// AES-128-GCM and SHA-256 from the standard library. It is not for concurrent use.
type Floor struct {
	key                        *rsa.PrivateKey
	wrapped, sealed, signature []byte

	xml, part []byte
	gunzip    gzip.Reader
}

// NewFloor makes a key, and a message that carries the document.
func NewFloor(document []byte) (f *Floor, err error) {
	f = &Floor{xml: make([]byte, max(headerSize, signedInfoSize, receiptSize))}
	if f.key, err = rsa.GenerateKey(rand.Reader, 2048); err != nil {
		return nil, err
	}
	var part bytes.Buffer
	compressor := gzip.NewWriter(&part)
	if _, err := compressor.Write(document); err != nil {
		return nil, err
	}
	if err := compressor.Close(); err != nil {
		return nil, err
	}
	secret := []byte(rand.Text())[:16]
	aead, err := newGCM(secret)
	if err != nil {
		return nil, err
	}
	f.sealed = aead.Seal(nil, nil, part.Bytes(), nil)
	if f.wrapped, err = rsa.EncryptOAEP(sha256.New(), rand.Reader, &f.key.PublicKey, secret, nil); err != nil {
		return nil, err
	}
	f.signature, err = rsa.SignPKCS1v15(nil, f.key, crypto.SHA256, f.digest(part.Bytes(), f.xml[:headerSize]))
	return f, err
}

// Receive unwraps the key, decrypts, verifies, decompresses, and signs a Receipt.
func (f *Floor) Receive() error {
	secret, err := rsa.DecryptOAEP(sha256.New(), nil, f.key, f.wrapped, nil)
	if err != nil {
		return err
	}
	aead, err := newGCM(secret)
	if err != nil {
		return err
	}
	if f.part, err = aead.Open(f.part[:0], nil, f.sealed, nil); err != nil {
		return err
	}
	if err := errors.Join(rsa.VerifyPKCS1v15(&f.key.PublicKey, crypto.SHA256, f.digest(f.part, f.xml[:headerSize]), f.signature),
		f.gunzip.Reset(bytes.NewReader(f.part))); err != nil {
		return err
	}
	if _, err := io.Copy(io.Discard, &f.gunzip); err != nil {
		return err
	}
	_, err = rsa.SignPKCS1v15(nil, f.key, crypto.SHA256, f.digest(f.xml[:receiptSize]))
	return err
}

// digest is that of a SignedInfo with these references.
func (f *Floor) digest(references ...[]byte) []byte {
	signedInfo := sha256.New()
	signedInfo.Write(f.xml[:signedInfoSize])
	for _, content := range references {
		sum := sha256.Sum256(content)
		signedInfo.Write(sum[:])
	}
	return signedInfo.Sum(nil)
}

func newGCM(secret []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(secret)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
