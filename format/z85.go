package format

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
)

// z85Alphabet is ZeroMQ's, which is not that of encoding/ascii85.
const z85Alphabet = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

// encodeZ85 takes a multiple of four bytes.
func encodeZ85(data []byte) string {
	var text []byte
	for group := range slices.Chunk(data, 4) {
		var digits [5]byte
		value := binary.BigEndian.Uint32(group)
		for i := range slices.Backward(digits[:]) {
			digits[i], value = z85Alphabet[value%85], value/85
		}
		text = append(text, digits[:]...)
	}
	return string(text)
}

func decodeZ85(text string) ([]byte, error) {
	if len(text)%5 != 0 {
		return nil, fmt.Errorf("%d characters are not Z85", len(text))
	}
	var data []byte
	for ; text != ""; text = text[5:] {
		// No whole group begins with '#'. Rust's encoder marks a short last one so, once for each byte that it lacks.
		digits := text[:5]
		if len(text) == 5 {
			digits = strings.TrimLeft(digits, "#")
		}
		var value uint64
		for _, c := range []byte(digits) {
			digit := strings.IndexByte(z85Alphabet, c)
			if digit < 0 {
				return nil, fmt.Errorf("%q is not a character of Z85", c)
			}
			value = value*85 + uint64(digit)
		}
		if value > math.MaxUint32 || len(digits) < 2 {
			return nil, fmt.Errorf("%q is not a group of Z85", text[:5])
		}
		data = append(data, binary.BigEndian.AppendUint32(nil, uint32(value))[5-len(digits):]...)
	}
	return data, nil
}
