//go:build libcrypto

package rsakey

/*
#cgo LDFLAGS: -lcrypto
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/rsa.h>

// OpenSSL keeps errors for each thread, and a goroutine moves between threads. So each of these is one whole operation.

static EVP_PKEY *load(const unsigned char *der, long size) {
	EVP_PKEY *key = d2i_PrivateKey(EVP_PKEY_RSA, NULL, &der, size);
	ERR_clear_error();
	return key;
}

static int finish(EVP_PKEY_CTX *ctx, int ok, size_t size) {
	EVP_PKEY_CTX_free(ctx);
	ERR_clear_error();
	return ok ? (int)size : -1;
}

static int sign(EVP_PKEY *key, int pss, const EVP_MD *md, const unsigned char *in, size_t in_size, unsigned char *out, size_t size) {
	EVP_PKEY_CTX *ctx = EVP_PKEY_CTX_new(key, NULL);
	int ok = ctx && EVP_PKEY_sign_init(ctx) > 0 && EVP_PKEY_CTX_set_signature_md(ctx, md) > 0
		&& (!pss || (EVP_PKEY_CTX_set_rsa_padding(ctx, RSA_PKCS1_PSS_PADDING) > 0
			&& EVP_PKEY_CTX_set_rsa_pss_saltlen(ctx, RSA_PSS_SALTLEN_DIGEST) > 0))
		&& EVP_PKEY_sign(ctx, out, &size, in, in_size) > 0;
	return finish(ctx, ok, size);
}

static int decrypt(EVP_PKEY *key, const EVP_MD *md, const EVP_MD *mgf, const unsigned char *in, size_t in_size, unsigned char *out, size_t size) {
	EVP_PKEY_CTX *ctx = EVP_PKEY_CTX_new(key, NULL);
	int ok = ctx && EVP_PKEY_decrypt_init(ctx) > 0 && EVP_PKEY_CTX_set_rsa_padding(ctx, RSA_PKCS1_OAEP_PADDING) > 0
		&& EVP_PKEY_CTX_set_rsa_oaep_md(ctx, md) > 0 && EVP_PKEY_CTX_set_rsa_mgf1_md(ctx, mgf) > 0
		&& EVP_PKEY_decrypt(ctx, out, &size, in, in_size) > 0;
	return finish(ctx, ok, size);
}
*/
import "C"

import (
	"cmp"
	"crypto"
	"crypto/rsa"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"runtime"
	"unsafe"
)

// Library names what does the work.
func Library() string { return C.GoString(C.OpenSSL_version(C.OPENSSL_VERSION)) }

// key leaves to the standard library what is rare: other hashes and paddings, and OAEP labels.
type key struct {
	standard *rsa.PrivateKey
	handle   *C.EVP_PKEY
}

// New returns the key as the library holds it.
func New(private *rsa.PrivateKey) (Key, error) {
	der := x509.MarshalPKCS1PrivateKey(private)
	defer clear(der)
	k := &key{private, C.load(pointer(der), C.long(len(der)))}
	if k.handle == nil {
		return nil, fmt.Errorf("%s cannot load the RSA key", Library())
	}
	runtime.AddCleanup(k, func(handle *C.EVP_PKEY) { C.EVP_PKEY_free(handle) }, k.handle)
	return k, nil
}

func (k *key) Public() crypto.PublicKey { return k.standard.Public() }

func (k *key) Sign(random io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	md, pss := digestOf(opts.HashFunc()), C.int(0)
	if o, ok := opts.(*rsa.PSSOptions); ok { // from TLS
		if pss = 1; o.SaltLength != rsa.PSSSaltLengthEqualsHash {
			md = nil
		}
	} else if opts.HashFunc() == crypto.SHA1 {
		md = nil // some systems forbid OpenSSL to sign with it, and that is the P-Mode's to say
	}
	if md == nil {
		return k.standard.Sign(random, digest, opts)
	}
	out := make([]byte, k.standard.Size())
	n := C.sign(k.handle, pss, md, pointer(digest), C.size_t(len(digest)), pointer(out), C.size_t(len(out)))
	runtime.KeepAlive(k)
	if n < 0 {
		return nil, errors.New("OpenSSL refused to sign")
	}
	return out[:n], nil
}

// Decrypt has one error for every cause, as RSA-OAEP needs (RFC 8017 §7.1.2).
func (k *key) Decrypt(random io.Reader, ciphertext []byte, opts crypto.DecrypterOpts) ([]byte, error) {
	var md, mgf *C.EVP_MD
	if o, ok := opts.(*rsa.OAEPOptions); ok && len(o.Label) == 0 {
		md, mgf = digestOf(o.Hash), digestOf(cmp.Or(o.MGFHash, o.Hash))
	}
	if md == nil || mgf == nil {
		return k.standard.Decrypt(random, ciphertext, opts)
	}
	out := make([]byte, k.standard.Size())
	n := C.decrypt(k.handle, md, mgf, pointer(ciphertext), C.size_t(len(ciphertext)), pointer(out), C.size_t(len(out)))
	runtime.KeepAlive(k)
	if n < 0 {
		return nil, rsa.ErrDecryption
	}
	return out[:n], nil
}

func digestOf(hash crypto.Hash) *C.EVP_MD {
	switch hash {
	case crypto.SHA1:
		return C.EVP_sha1()
	case crypto.SHA256:
		return C.EVP_sha256()
	case crypto.SHA384:
		return C.EVP_sha384()
	case crypto.SHA512:
		return C.EVP_sha512()
	default:
		return nil
	}
}

func pointer(b []byte) *C.uchar { return (*C.uchar)(unsafe.SliceData(b)) }
