package keywrap

import (
	"bytes"
	"encoding/hex"
	"errors"
	"testing"
)

// The vectors of RFC 3394 §4 take their keys from the start of these.
const (
	kekBytes = "000102030405060708090A0B0C0D0E0F101112131415161718191A1B1C1D1E1F"
	keyBytes = "00112233445566778899AABBCCDDEEFF000102030405060708090A0B0C0D0E0F"
)

func unhex(t *testing.T, s string) []byte {
	t.Helper()
	b, err := hex.DecodeString(s)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestRFC3394(t *testing.T) {
	for _, v := range []struct {
		kek, key int
		wrapped  string
	}{
		{16, 16, "1FA68B0A8112B447AEF34BD8FB5A7B829D3E862371D2CFE5"},
		{24, 16, "96778B25AE6CA435F92B5B97C050AED2468AB8A17AD84E5D"},
		{32, 16, "64E8C3F9CE0F5BA263E9777905818A2A93C8191E7D6E8AE7"},
		{24, 24, "031D33264E15D33268F24EC260743EDCE1C6C7DDEE725A936BA814915C6762D2"},
		{32, 24, "A8F9BC1612C68B3FF6E6F4FBE30E71E4769C8B80A32CB8958CD5D17D6B254DA1"},
		{32, 32, "28C9F404C4B810F4CBCCB35CFB87F8263F5786E2D80ED326CBC7F0E71A99F43BFB988B9B7A02DD21"},
	} {
		kek, key, want := unhex(t, kekBytes)[:v.kek], unhex(t, keyBytes)[:v.key], unhex(t, v.wrapped)
		if got, err := Wrap(kek, key); err != nil || !bytes.Equal(got, want) {
			t.Errorf("Wrap = %X, %v; want %X", got, err, want)
		}
		if got, err := Unwrap(kek, want); err != nil || !bytes.Equal(got, key) {
			t.Errorf("Unwrap = %X, %v; want %X", got, err, key)
		}
		for i := range want {
			flipped := bytes.Clone(want)
			flipped[i] ^= 1
			for _, damaged := range [][]byte{flipped, want[:i]} {
				if got, err := Unwrap(kek, damaged); !errors.Is(err, ErrInvalid) || got != nil {
					t.Errorf("Unwrap(%X) = %X, %v", damaged, got, err)
				}
			}
		}
	}
}

func TestWrongSizes(t *testing.T) {
	for _, sizes := range [][2]int{{15, 16}, {16, 8}, {16, 17}} {
		if _, err := Wrap(make([]byte, sizes[0]), make([]byte, sizes[1])); err == nil {
			t.Errorf("a key of %d bytes was wrapped under one of %d", sizes[1], sizes[0])
		}
	}
}
