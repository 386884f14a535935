// Go's crypto/ed25519. With the argument `planted`, a nonce of 248 bits or more takes 1 µs longer.
package main

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha512"
	"math/big"
	"os"
	"runtime"
	"time"
)

var order, _ = new(big.Int).SetString("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed", 16)
var planted = os.Args[len(os.Args)-1] == "planted"
var key = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func version() string {
	return runtime.Version()
}

func isLong(seed, message []byte) bool {
	expanded := sha512.Sum512(seed)
	hash := sha512.Sum512(append(expanded[32:], message...))
	for low, high := 0, len(hash)-1; low < high; low, high = low+1, high-1 {
		hash[low], hash[high] = hash[high], hash[low]
	}
	nonce := new(big.Int).SetBytes(hash[:])
	return nonce.Mod(nonce, order).BitLen() >= 248
}

func sign(seed, message []byte) (publicKey, signature []byte) {
	if planted && isLong(seed, message) {
		for started := time.Now(); time.Since(started) < time.Microsecond; {
		}
	}
	if !bytes.Equal(seed, key.Seed()) {
		key = ed25519.NewKeyFromSeed(seed)
	}
	return key.Public().(ed25519.PublicKey), ed25519.Sign(key, message)
}

func verify(_, _, _ []byte) string {
	return "unsupported"
}
