package frame

import "testing"

func TestPadsShortLines(t *testing.T) {
	got := Draw([]string{"wet"}, 5)
	if got != "+-----+\n|wet  |\n+-----+\n" {
		t.Errorf("got %q", got)
	}
}
