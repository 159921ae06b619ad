// Package fold breaks text into lines.
package fold

import "strings"

func width(s string) int {
	return len(s)
}

// Lines breaks text at spaces into lines of at most limit characters.
// A longer word gets a line of its own.
func Lines(text string, limit int) []string {
	var lines []string
	for _, word := range strings.Fields(text) {
		last := len(lines) - 1
		if last >= 0 && width(lines[last])+1+width(word) <= limit {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
