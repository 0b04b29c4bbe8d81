// Package keywrap is the AES key wrap of RFC 3394.
package keywrap

import (
	"crypto/aes"
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
)

// ErrInvalid means that a wrapped key is damaged, or was wrapped under another key.
var ErrInvalid = errors.New("the wrapped key fails its integrity check")

const (
	half         = aes.BlockSize / 2
	rounds       = 6
	initialValue = "\xa6\xa6\xa6\xa6\xa6\xa6\xa6\xa6" // RFC 3394 §2.2.3.1
)

// Wrap encrypts key, which is a multiple of 8 bytes and at least 16, under kek.
func Wrap(kek, key []byte) ([]byte, error) {
	block, err := aes.NewCipher(kek)
	if err != nil {
		return nil, err
	}
	if len(key) < 2*half || len(key)%half != 0 {
		return nil, fmt.Errorf("cannot wrap a key of %d bytes", len(key))
	}
	out := append([]byte(initialValue), key...)
	n := len(key) / half
	b := make([]byte, aes.BlockSize)
	copy(b, initialValue)
	for step := range rounds * n {
		r := out[half*(1+step%n):][:half]
		copy(b[half:], r)
		block.Encrypt(b, b)
		mixStep(b, step)
		copy(r, b[half:])
	}
	copy(out, b[:half])
	return out, nil
}

// Unwrap reverses Wrap.
func Unwrap(kek, wrapped []byte) ([]byte, error) {
	block, err := aes.NewCipher(kek)
	if err != nil {
		return nil, err
	}
	if len(wrapped) < 3*half || len(wrapped)%half != 0 {
		return nil, ErrInvalid
	}
	key := append([]byte(nil), wrapped[half:]...)
	n := len(key) / half
	b := make([]byte, aes.BlockSize)
	copy(b, wrapped[:half])
	for step := rounds*n - 1; step >= 0; step-- {
		r := key[half*(step%n):][:half]
		mixStep(b, step)
		copy(b[half:], r)
		block.Decrypt(b, b)
		copy(r, b[half:])
	}
	if subtle.ConstantTimeCompare(b[:half], []byte(initialValue)) != 1 {
		return nil, ErrInvalid
	}
	return key, nil
}

func mixStep(b []byte, step int) {
	binary.BigEndian.PutUint64(b, binary.BigEndian.Uint64(b)^uint64(step+1))
}
