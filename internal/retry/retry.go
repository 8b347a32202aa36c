// Package retry has the one schedule by which Remit tries again: waits that double up to a limit.
package retry

import (
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Doubling returns the schedule, for backoff.Retry.
func Doubling(first, longest time.Duration) *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: first, Multiplier: 2, MaxInterval: longest}
}

// Delay returns the wait after some failures in a row, for a caller that keeps the count and does its own waiting.
// It is never less than first.
func Delay(first, longest time.Duration, failures int) time.Duration {
	schedule := Doubling(first, longest)
	wait := schedule.NextBackOff()
	for ; failures > 1 && wait < longest; failures-- {
		wait = schedule.NextBackOff()
	}
	return wait
}
