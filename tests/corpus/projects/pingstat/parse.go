// Package pingstat summarises response times.
package pingstat

import (
	"fmt"
	"strconv"
	"strings"
)

// Milliseconds in each unit.
var units = map[string]int{
	"ms": 1,
	"s":  1000,
}

// ParseSample reads a time such as "250ms" as milliseconds.
func ParseSample(text string) (int, error) {
	digits := strings.TrimRight(text, "abcdefghijklmnopqrstuvwxyz")
	scale, ok := units[text[len(digits):]]
	if !ok {
		return 0, fmt.Errorf("unknown unit in %q", text)
	}
	n, err := strconv.Atoi(digits)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("bad number in %q", text)
	}
	return n * scale, nil
}

// ParseLog reads samples separated by white space.
func ParseLog(log string) ([]int, error) {
	var samples []int
	for _, word := range strings.Fields(log) {
		ms, err := ParseSample(word)
		if err != nil {
			return nil, err
		}
		samples = append(samples, ms)
	}
	return samples, nil
}
