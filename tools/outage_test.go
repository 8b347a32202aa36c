package tools

import (
	"testing"
	"time"
)

func TestOnlyALeaseThatIsRunningOutIsExtended(t *testing.T) {
	deadline := time.Now()
	for _, tt := range []struct{ now, want time.Duration }{ // both counted from the deadline
		{-5 * time.Second, 0},
		{-3 * time.Second, 0},
		{-time.Second, time.Second},
		{30 * time.Second, 32 * time.Second},
		{time.Hour, time.Minute},
	} {
		if got := throughOutage(deadline, deadline.Add(tt.now)).Sub(deadline); got != tt.want {
			t.Errorf("at %s the command may run until %s, want %s", tt.now, got, tt.want)
		}
	}
}
