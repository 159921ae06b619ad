package pingstat

import (
	"fmt"
	"sort"
)

// Summary describes a series of samples, in milliseconds.
type Summary struct {
	Count, Mean, Median, P90 int
}

// Percentile returns the smallest sample that at least p percent of the samples do not exceed.
func Percentile(samples []int, p int) int {
	if len(samples) == 0 {
		return 0
	}
	sorted := append([]int(nil), samples...)
	sort.Ints(sorted)
	rank := p * len(sorted) / 100
	if rank < 1 {
		rank = 1
	}
	return sorted[rank-1]
}

// Mean returns the average, rounded down.
func Mean(samples []int) int {
	if len(samples) == 0 {
		return 0
	}
	total := 0
	for _, ms := range samples {
		total += ms
	}
	return total / len(samples)
}

// Summarise computes every figure of a Summary.
func Summarise(samples []int) Summary {
	return Summary{
		Count:  len(samples),
		Mean:   Mean(samples),
		Median: Percentile(samples, 50),
		P90:    Percentile(samples, 90),
	}
}

func (s Summary) String() string {
	return fmt.Sprintf("n=%d mean=%dms p50=%dms p90=%dms", s.Count, s.Mean, s.Median, s.P90)
}
