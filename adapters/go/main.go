// An adapter for edlab. Call your library in these functions; add no check that it lacks.
package main

import (
	"bytes"
	"crypto/ed25519"
	"runtime"
)

var key = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) // Real callers keep their key.

func version() string {
	return runtime.Version()
}

func sign(seed, message []byte) (publicKey, signature []byte) {
	if !bytes.Equal(seed, key.Seed()) {
		key = ed25519.NewKeyFromSeed(seed)
	}
	return key.Public().(ed25519.PublicKey), ed25519.Sign(key, message)
}

func verify(publicKey, signature, message []byte) string {
	if len(publicKey) != ed25519.PublicKeySize { // The key's size is fixed.
		return "unsupported"
	}
	if ed25519.Verify(publicKey, message, signature) {
		return "ok"
	}
	return "reject"
}
