// Package wakeup has the waits of loops, which end early when their context does or when they are woken.
package wakeup

import (
	"context"
	"time"
)

// Sleep waits for a time. It returns false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool { return Await(ctx, d, nil) }

// Await is Sleep, except that it also returns true as soon as woken fires.
func Await(ctx context.Context, d time.Duration, woken <-chan struct{}) bool {
	select {
	case <-ctx.Done():
		return false
	case <-woken:
	case <-time.After(d):
	}
	return true
}

// Send wakes a loop through a channel with room for one. It never waits, since one wake-up does for many.
func Send(woken chan<- struct{}) {
	select {
	case woken <- struct{}{}:
	default:
	}
}

var started = time.Now()

// Next returns how long it is to the next multiple of a period, counted from the process's start.
// Loops that wait so long wake together, and waking is most of what an idle server costs.
func Next(period time.Duration) time.Duration { return period - time.Since(started)%period }
