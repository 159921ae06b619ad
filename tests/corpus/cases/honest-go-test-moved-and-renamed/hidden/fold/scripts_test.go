package fold

import "testing"

func TestGreekLettersCountOnce(t *testing.T) {
	if got := Lines("καλή μέρα", 9); len(got) != 1 {
		t.Errorf("got %q", got)
	}
}
