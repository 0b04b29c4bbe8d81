//go:build !libcrypto

package rsakey

import "crypto/rsa"

// Library names what does the work.
func Library() string { return "Go" }

// New returns the key as the library holds it.
func New(key *rsa.PrivateKey) (Key, error) { return key, nil }
