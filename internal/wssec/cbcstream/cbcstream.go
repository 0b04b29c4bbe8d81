// Package cbcstream encrypts and decrypts AES-CBC in constant memory, in the layout of XML Encryption 1.1 §5.2:
// the IV, then the padded ciphertext. CBC authenticates nothing; a signature has to.
package cbcstream

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"io"
)

const (
	blockSize = aes.BlockSize
	chunkSize = 64 << 10
)

// ErrInvalid means that the message has an impossible length or padding.
var ErrInvalid = errors.New("the CBC ciphertext has a wrong length or padding")

// Cipher is an AES key. It is safe for concurrent use.
type Cipher struct{ block cipher.Block }

// New takes a key of 16, 24 or 32 bytes.
func New(key []byte) (*Cipher, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return &Cipher{block}, nil
}

// Size returns the length of the message for a plaintext of n bytes.
func (c *Cipher) Size(n int64) int64 { return (n/blockSize + 2) * blockSize }

// Encrypt returns the message for the plaintext in src, under a fresh IV.
func (c *Cipher) Encrypt(src io.Reader) io.Reader {
	iv := make([]byte, blockSize)
	rand.Read(iv)
	e := &encrypter{src: src, mode: cipher.NewCBCEncrypter(c.block, iv)}
	e.ready.Write(iv)
	return e
}

type encrypter struct {
	src   io.Reader
	mode  cipher.BlockMode
	ready bytes.Buffer
	err   error
}

func (e *encrypter) Read(p []byte) (int, error) {
	if e.ready.Len() == 0 && e.err == nil {
		e.err = e.next()
	}
	if e.ready.Len() == 0 {
		return 0, e.err
	}
	return e.ready.Read(p)
}

func (e *encrypter) next() error {
	n, err := e.ready.ReadFrom(io.LimitReader(e.src, chunkSize))
	if err != nil {
		e.ready.Reset()
		return err
	}
	if n < chunkSize {
		padding := blockSize - int(n%blockSize)
		e.ready.Write(bytes.Repeat([]byte{byte(padding)}, padding))
		err = io.EOF
	}
	e.mode.CryptBlocks(e.ready.Bytes(), e.ready.Bytes())
	return err
}

// Decrypt writes the plaintext of the message in src to dst. Errors of src and dst are returned as they are.
func (c *Cipher) Decrypt(dst io.Writer, src io.Reader) error {
	var buf bytes.Buffer
	var mode cipher.BlockMode
	for {
		n, err := buf.ReadFrom(io.LimitReader(src, chunkSize))
		if err != nil {
			return err
		}
		if buf.Len()%blockSize != 0 || mode == nil && buf.Len() < 2*blockSize {
			return ErrInvalid
		}
		if mode == nil {
			mode = cipher.NewCBCDecrypter(c.block, buf.Next(blockSize))
		}
		if n < chunkSize {
			break
		}
		chunk := buf.Next(buf.Len() - blockSize) // the block held back may be the padded one
		mode.CryptBlocks(chunk, chunk)
		if _, err := dst.Write(chunk); err != nil {
			return err
		}
	}
	rest := buf.Bytes()
	mode.CryptBlocks(rest, rest)
	// Only the last byte counts: the others are arbitrary (§5.2.1), and Java fills them at random.
	padding := int(rest[len(rest)-1])
	if padding == 0 || padding > blockSize {
		return ErrInvalid
	}
	_, err := dst.Write(rest[:len(rest)-padding])
	return err
}
