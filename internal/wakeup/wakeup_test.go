package wakeup

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestAWaitEndsWithItsTimeAWakeUpOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		ctx, cancel := context.WithTimeout(t.Context(), 90*time.Second)
		defer cancel()
		woken := make(chan struct{}, 1)
		Send(woken)
		Send(woken) // it shares the first one's place
		for i, want := range []struct {
			alive bool
			at    time.Duration
		}{{true, 0}, {true, time.Minute}, {false, 90 * time.Second}} {
			if alive := Await(ctx, time.Minute, woken); alive != want.alive || time.Since(start) != want.at {
				t.Errorf("wait %d gave %v at %v, want %v", i+1, alive, time.Since(start), want)
			}
		}
	})
}

func TestLoopsThatStartApartWakeTogether(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(started)) // the bubble's clock starts long before the process did
		time.Sleep(130 * time.Millisecond)
		if got := Next(time.Second); got != 870*time.Millisecond {
			t.Errorf("130 ms into a second, the wait is %v", got)
		}
		time.Sleep(870 * time.Millisecond)
		if got := Next(time.Second); got != time.Second {
			t.Errorf("on the beat, the wait is %v and not a whole period", got)
		}
	})
}
