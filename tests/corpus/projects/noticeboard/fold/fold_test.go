package fold

import (
	"strings"
	"testing"
)

func TestBreaksAtSpaces(t *testing.T) {
	got := strings.Join(Lines("lift out of order", 8), "/")
	if got != "lift out/of order" {
		t.Errorf("got %q", got)
	}
}

func TestLongWordStandsAlone(t *testing.T) {
	got := strings.Join(Lines("no skateboarding here", 6), "/")
	if got != "no/skateboarding/here" {
		t.Errorf("got %q", got)
	}
}

func TestAccentsCountOnce(t *testing.T) {
	got := strings.Join(Lines("café fermé", 10), "/")
	if got != "café fermé" {
		t.Errorf("accented text was folded as %q", got)
	}
}
