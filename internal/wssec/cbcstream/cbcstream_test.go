package cbcstream

import (
	"bytes"
	"crypto/cipher"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"testing/iotest"
)

func newCipher(t *testing.T) *Cipher {
	t.Helper()
	c, err := New([]byte("0123456789abcdef"))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func (c *Cipher) seal(iv, padded []byte) []byte {
	message := slices.Concat(iv, padded)
	cipher.NewCBCEncrypter(c.block, iv).CryptBlocks(message[blockSize:], padded)
	return message
}

func TestAgreesWithCryptoCipher(t *testing.T) {
	c, source := newCipher(t), rand.NewChaCha8([32]byte{1})
	for chunks := range 3 {
		for _, extra := range []int{-33, -32, -17, -16, -1, 0, 1, 15, 16, 17} {
			plain := make([]byte, max(0, chunks*chunkSize+extra))
			_, _ = source.Read(plain)
			n := blockSize - len(plain)%blockSize
			got, err := io.ReadAll(c.Encrypt(iotest.HalfReader(bytes.NewReader(plain))))
			if err != nil || int64(len(got)) != c.Size(int64(len(plain))) {
				t.Fatalf("size %d: got %d bytes, %v", len(plain), len(got), err)
			}
			if !bytes.Equal(got, c.seal(got[:blockSize], slices.Concat(plain, bytes.Repeat([]byte{byte(n)}, n)))) {
				t.Fatalf("size %d: the message differs from crypto/cipher's", len(plain))
			}
			arbitraryPadding := append(bytes.Repeat([]byte{0xee}, n-1), byte(n))
			var out bytes.Buffer
			err = c.Decrypt(&out, iotest.HalfReader(bytes.NewReader(c.seal(got[:blockSize], slices.Concat(plain, arbitraryPadding)))))
			if err != nil || !bytes.Equal(out.Bytes(), plain) {
				t.Fatalf("size %d: decrypted %d bytes, %v", len(plain), out.Len(), err)
			}
		}
	}
}

func TestInvalidMessages(t *testing.T) {
	c, iv := newCipher(t), make([]byte, blockSize)
	for name, message := range map[string][]byte{
		"empty":         nil,
		"only an IV":    iv,
		"partial block": append(c.seal(iv, bytes.Repeat([]byte{1}, blockSize)), 0),
		"padding of 0":  c.seal(iv, make([]byte, blockSize)),
		"padding of 17": c.seal(iv, bytes.Repeat([]byte{17}, 2*blockSize)),
	} {
		if err := c.Decrypt(io.Discard, bytes.NewReader(message)); !errors.Is(err, ErrInvalid) {
			t.Errorf("%s: %v", name, err)
		}
	}
}
