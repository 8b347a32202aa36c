package execution

import (
	"context"
	"time"

	"github.com/remit-run/remit/jobctx"
)

const defaultStopGrace = 10 * time.Second

// StopGrace returns how long a step's processes have to end by themselves.
func StopGrace(step *jobctx.Step) time.Duration {
	if step.StopGrace == nil {
		return defaultStopGrace
	}
	return max(0, time.Duration(*step.StopGrace))
}

// A Stop tells a command what the end of its context cannot: when that will come, and whether it leaves any grace.
// The zero value has no timeout, and never kills.
type Stop struct {
	// Timeout is when the earliest timeout ends the context. It is not the context's own deadline,
	// which a network library would report as an error of its own, a moment before the context had a cause.
	Timeout time.Time
	// Kill is closed once commands must end without their grace, even if they were given it before.
	Kill <-chan struct{}
	// Track, if set, is called as a command starts. Until release, a worker that shuts down keeps the journal open.
	Track func() (release func())
}

type stopKey struct{}

// StopOf returns the Stop that a context carries.
func StopOf(ctx context.Context) Stop {
	stop, _ := ctx.Value(stopKey{}).(Stop)
	return stop
}

// WithStop returns a context that carries a Stop.
func WithStop(ctx context.Context, stop Stop) context.Context {
	return context.WithValue(ctx, stopKey{}, stop)
}

// WithTimeout notes in a context's Stop that the caller will end the context after a time.
func WithTimeout(ctx context.Context, after time.Duration) context.Context {
	stop, at := StopOf(ctx), time.Now().Add(after)
	if stop.Timeout.IsZero() || at.Before(stop.Timeout) {
		stop.Timeout = at
	}
	return WithStop(ctx, stop)
}
