// Package rsakey chooses what does the RSA private-key operations, which are most of a message's cost:
// Go's standard library, or under the build tag libcrypto, OpenSSL 3.
package rsakey

import "crypto"

// Key is an RSA private key. It is safe for concurrent use.
type Key interface {
	crypto.Signer
	crypto.Decrypter
}
