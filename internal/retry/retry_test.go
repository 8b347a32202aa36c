package retry

import (
	"testing"
	"time"
)

func TestDelayDoublesUpToItsLimit(t *testing.T) {
	for failures, seconds := range map[int]time.Duration{1: 1, 2: 2, 3: 4, 6: 32, 7: 60, 1 << 30: 60} {
		if got := Delay(time.Second, time.Minute, failures); got != seconds*time.Second {
			t.Errorf("after %d failures: got %v, want %v", failures, got, seconds*time.Second)
		}
	}
	if got := Delay(time.Hour, time.Minute, 3); got != time.Hour {
		t.Errorf("a first wait over the limit became %v", got)
	}
}
