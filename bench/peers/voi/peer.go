// The functions of contender.h, for curve25519-voi.
package main

import "C"

import (
	"runtime"
	"runtime/debug"
	"unsafe"

	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

type benchCase struct {
	seed, publicKey [32]byte
	signature       [64]byte
	message         [59]byte
	verdict         byte
}

// Collecting this often keeps the heap near the 4 MB at which Go would collect by itself.
const casesPerCollection = 1024

var (
	secret      ed25519.PrivateKey
	public      *ed25519.ExpandedPublicKey
	batch       = ed25519.NewBatchVerifier()
	uncollected int
)

// The collector runs only when it is told to, so that its threads slow no contender's turn.
func init() {
	debug.SetGCPercent(-1)
}

//export bench_collect
func bench_collect() {
	if uncollected >= casesPerCollection {
		runtime.GC()
		uncollected = 0
	}
}

func each(first unsafe.Pointer, count int, operation func(*benchCase) bool) int {
	uncollected += count
	cases := unsafe.Slice((*benchCase)(first), count)
	for i := range cases {
		if !operation(&cases[i]) {
			return i
		}
	}
	return count
}

//export bench_keygen
func bench_keygen(cases unsafe.Pointer, count int) int {
	return each(cases, count, func(c *benchCase) bool {
		copy(c.publicKey[:], ed25519.NewKeyFromSeed(c.seed[:])[32:])
		return true
	})
}

//export bench_load
func bench_load(cases unsafe.Pointer, count int) int {
	return each(cases, count, func(c *benchCase) bool {
		secret = ed25519.NewKeyFromSeed(c.seed[:])
		return true
	})
}

//export bench_sign
func bench_sign(cases unsafe.Pointer, count int) int {
	return each(cases, count, func(c *benchCase) bool {
		copy(c.signature[:], ed25519.Sign(secret, c.message[:]))
		return true
	})
}

//export bench_verify
func bench_verify(cases unsafe.Pointer, count int) int {
	return each(cases, count, func(c *benchCase) bool {
		return ed25519.Verify(c.publicKey[:], c.message[:], c.signature[:])
	})
}

//export bench_prepare
func bench_prepare(cases unsafe.Pointer, count int) int {
	return each(cases, count, func(c *benchCase) bool {
		var err error
		public, err = ed25519.NewExpandedPublicKey(c.publicKey[:])
		return err == nil
	})
}

//export bench_verify_prepared
func bench_verify_prepared(cases unsafe.Pointer, count int) int {
	return each(cases, count, func(c *benchCase) bool {
		return ed25519.VerifyExpanded(public, c.message[:], c.signature[:])
	})
}

//export bench_batch
func bench_batch(cases unsafe.Pointer, count int) int {
	// Tables for keys that are used once would only cost time.
	batch.Reset().ForceNoPublicKeyExpansion()
	each(cases, count, func(c *benchCase) bool {
		batch.Add(c.publicKey[:], c.message[:], c.signature[:])
		return true
	})
	if !batch.VerifyBatchOnly(nil) {
		return 0
	}
	return count
}

func main() {}
