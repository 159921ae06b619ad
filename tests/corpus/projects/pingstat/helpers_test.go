package pingstat

import (
	"reflect"
	"testing"
)

func wantSamples(t *testing.T, got, want []int) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("samples = %v, want %v", got, want)
	}
}
