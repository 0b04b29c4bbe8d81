package gcmstream

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/iotest"
)

func newCipher(t testing.TB, key []byte) *Cipher {
	t.Helper()
	c, err := New(key)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// raggedReader gives its bytes in pieces of random size.
type raggedReader struct {
	io.Reader
	random *rand.Rand
}

func (r raggedReader) Read(p []byte) (int, error) {
	return r.Reader.Read(p[:min(len(p), 1+r.random.IntN(40_000))])
}

func TestAgreesWithCryptoCipher(t *testing.T) {
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	var sizes []int
	for chunks := range 4 {
		for _, extra := range []int{-29, -28, -17, -16, -15, -1, 0, 1, 15, 16, 17, 28, random.IntN(chunkSize)} {
			sizes = append(sizes, max(0, chunks*chunkSize+extra))
		}
	}
	for i, size := range sizes {
		material := make([]byte, 32+size)
		_, _ = source.Read(material)
		c, plain := newCipher(t, material[:16+8*(i%3)]), material[32:]

		got, err := io.ReadAll(raggedReader{c.Encrypt(raggedReader{bytes.NewReader(plain), random}), random})
		if err != nil || int64(len(got)) != c.Size(int64(size)) {
			t.Fatalf("size %d: got %d bytes, %v", size, len(got), err)
		}
		want := c.aead.Seal(bytes.Clone(got[:nonceSize]), got[:nonceSize], plain, nil)
		if !bytes.Equal(got, want) {
			t.Fatalf("size %d: the message differs from crypto/cipher's", size)
		}
		var out bytes.Buffer
		if err := c.Decrypt(&out, iotest.DataErrReader(bytes.NewReader(want))); err != nil || !bytes.Equal(out.Bytes(), plain) {
			t.Fatalf("size %d: decrypted %d bytes, %v", size, out.Len(), err)
		}
		damaged := [][]byte{want[:len(want)-1], want[:random.IntN(len(want))], append(bytes.Clone(want), 0)}
		for _, at := range []int{0, random.IntN(len(want)), len(want) - tagSize - 1, len(want) - 1} {
			flipped := bytes.Clone(want)
			flipped[at] ^= 1 << random.IntN(8)
			damaged = append(damaged, flipped)
		}
		for j, message := range damaged {
			if err := c.Decrypt(io.Discard, bytes.NewReader(message)); !errors.Is(err, ErrInvalid) {
				t.Fatalf("size %d, damage %d: %v", size, j, err)
			}
		}
	}
}

func TestNoncesDiffer(t *testing.T) {
	c := newCipher(t, make([]byte, 16))
	a, _ := io.ReadAll(c.Encrypt(bytes.NewReader(nil)))
	b, _ := io.ReadAll(c.Encrypt(bytes.NewReader(nil)))
	if bytes.Equal(a[:nonceSize], b[:nonceSize]) {
		t.Error("a nonce was used twice")
	}
}

func TestLengthLimit(t *testing.T) {
	_, auth := newCipher(t, make([]byte, 16)).start(make([]byte, nonceSize))
	auth.length = maxLength - blockSize
	if err := auth.absorb(make([]byte, blockSize)); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if err := auth.absorb([]byte{0}); !errors.Is(err, ErrTooLong) {
		t.Errorf("past the limit: %v", err)
	}
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { clear(p); return len(p), nil }

func TestMemoryIsConstant(t *testing.T) {
	c := newCipher(t, make([]byte, 16))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	if err := c.Decrypt(io.Discard, c.Encrypt(io.LimitReader(zeros{}, 64<<20))); err != nil {
		t.Fatal(err)
	}
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 2<<20 {
		t.Errorf("64 MiB took %d bytes of memory", allocated)
	}
}

func BenchmarkEncryptAndDecrypt(b *testing.B) {
	const size = 16 << 20
	c := newCipher(b, make([]byte, 16))
	b.SetBytes(size)
	for b.Loop() {
		if err := c.Decrypt(io.Discard, c.Encrypt(io.LimitReader(zeros{}, size))); err != nil {
			b.Fatal(err)
		}
	}
}
