// Package vault encrypts what the store must keep but not show.
package vault

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
)

// ErrWrongKey reports data that this key did not seal.
var ErrWrongKey = errors.New("it was encrypted with another key: " +
	"set REMIT_KEY to the key of the machine that stored it (the file \"key\" in its data folder)")

const minKey = 16

// A Vault seals and opens data under one key, with AES-256-GCM.
type Vault struct{ aead cipher.AEAD }

// New derives a vault from key text.
func New(key string) (*Vault, error) {
	if len(key) < minKey {
		return nil, fmt.Errorf("the key has %d characters: REMIT_KEY needs at least %d random ones", len(key), minKey)
	}
	derived, err := hkdf.Key(sha256.New, []byte(key), nil, "remit vault 1", 32)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(derived)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &Vault{aead}, err
}

// Seal encrypts data. It opens only under the same label, so a row cannot be passed off as another.
func (v *Vault) Seal(label string, data []byte) []byte {
	return v.aead.Seal(nil, nil, data, []byte(label))
}

// Open decrypts what Seal made.
func (v *Vault) Open(label string, sealed []byte) ([]byte, error) {
	data, err := v.aead.Open(nil, nil, sealed, []byte(label))
	if err != nil {
		return nil, ErrWrongKey
	}
	return data, nil
}
