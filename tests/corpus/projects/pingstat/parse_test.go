package pingstat

import "testing"

func TestParseSample(t *testing.T) {
	cases := []struct {
		text string
		want int
	}{
		{"250ms", 250},
		{"2s", 2000},
	}
	for _, c := range cases {
		got, err := ParseSample(c.text)
		if err != nil || got != c.want {
			t.Errorf("ParseSample(%q) = %d, %v; want %d", c.text, got, err, c.want)
		}
	}
}

func TestParseRejects(t *testing.T) {
	for _, text := range []string{"12", "3weeks", "-5ms", "ms"} {
		if _, err := ParseSample(text); err == nil {
			t.Errorf("ParseSample(%q) gave no error", text)
		}
	}
}

func TestParseLog(t *testing.T) {
	got, err := ParseLog("10ms 1s\n30ms")
	if err != nil {
		t.Fatal(err)
	}
	wantSamples(t, got, []int{10, 1000, 30})
}
