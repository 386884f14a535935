package main

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"os"
	"strings"
)

// answer speaks edlab's line protocol, over the functions of main.go.
func answer(words []string) string {
	fields := make([][]byte, len(words)-1)
	for i := range fields {
		fields[i], _ = hex.DecodeString(words[i+1]) // "-" is empty.
	}
	switch words[0] {
	case "hello":
		return "ok 1 verify sign time-sign version"
	case "version":
		return "ok " + version()
	case "sign":
		publicKey, signature := sign(fields[0], fields[1])
		return fmt.Sprintf("ok %x %x", publicKey, signature)
	case "time-sign":
		return timeSign(fields)
	case "verify":
		return verify(fields[0], fields[1], fields[2])
	}
	return "unsupported"
}

func main() {
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 1<<30)
	for lines.Scan() {
		fmt.Println(answer(strings.Fields(lines.Text())))
	}
}
