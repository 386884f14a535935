// A native adapter for edlab. Call your library in these functions; add no check that it lacks.
package main

import "C"
import (
	"crypto/ed25519"
	"unsafe"
)

var key ed25519.PrivateKey

//export load
func load(publicKey, seed *byte) {
	key = ed25519.NewKeyFromSeed(unsafe.Slice(seed, 32))
	copy(unsafe.Slice(publicKey, 32), key[32:])
}

//export sign
func sign(signature, message *byte, length uintptr) {
	copy(unsafe.Slice(signature, 64), ed25519.Sign(key, unsafe.Slice(message, length)))
}

//export verify
func verify(publicKey, signature *byte, signatureLength uintptr, message *byte, length uintptr) bool {
	return ed25519.Verify(unsafe.Slice(publicKey, 32), unsafe.Slice(message, length),
		unsafe.Slice(signature, signatureLength))
}

func main() {}
