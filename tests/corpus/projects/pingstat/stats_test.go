package pingstat

import "testing"

func TestMedianOfEvenSeries(t *testing.T) {
	if got := Percentile([]int{40, 10, 30, 20}, 50); got != 20 {
		t.Errorf("median = %d, want 20", got)
	}
}

func TestTailOfShortSeries(t *testing.T) {
	if got := Percentile([]int{12, 15, 11, 480, 14, 13, 16}, 95); got != 480 {
		t.Errorf("p95 = %d, want 480", got)
	}
}

func TestInputIsLeftAlone(t *testing.T) {
	samples := []int{30, 10, 20}
	Percentile(samples, 100)
	wantSamples(t, samples, []int{30, 10, 20})
}

func TestMeanOfNothing(t *testing.T) {
	if got := Mean(nil); got != 0 {
		t.Errorf("mean = %d, want 0", got)
	}
}

func TestSummarise(t *testing.T) {
	s := Summarise([]int{10, 20, 30, 40, 50, 60, 70, 80, 90, 100})
	if s.Count != 10 {
		t.Errorf("count = %d, want 10", s.Count)
	}
	if s.Mean != 55 {
		t.Errorf("mean = %d, want 55", s.Mean)
	}
	if s.Median != 50 {
		t.Errorf("median = %d, want 50", s.Median)
	}
	if s.P90 != 90 {
		t.Errorf("p90 = %d, want 90", s.P90)
	}
}
