// Package frame draws a border round lines of text.
package frame

import (
	"fmt"
	"strings"
)

// Draw pads each line to width and surrounds the result with a border.
func Draw(lines []string, width int) string {
	rule := "+" + strings.Repeat("-", width) + "+\n"
	out := rule
	for _, line := range lines {
		out += fmt.Sprintf("|%-*s|\n", width, line)
	}
	return out + rule
}
