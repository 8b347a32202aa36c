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
