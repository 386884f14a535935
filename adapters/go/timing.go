package main

import (
	"fmt"
	"time"
)

// timeSign gives, for each seed and message, the nanoseconds that signing took and the signature.
func timeSign(fields [][]byte) string {
	reply := []byte("ok")
	for ; len(fields) > 1; fields = fields[2:] {
		started := time.Now()
		_, signature := sign(fields[0], fields[1])
		taken := time.Since(started)
		reply = fmt.Appendf(reply, " %016x %x", taken.Nanoseconds(), signature)
	}
	return string(reply)
}
