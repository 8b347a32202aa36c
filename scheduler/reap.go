package scheduler

import (
	"context"
	"errors"
	"time"
)

const (
	reapEvery = 500 * time.Millisecond
	// After an outage, or a start that may follow one, workers get renewal to renew their leases.
	renewal = 2500 * time.Millisecond
	// Likewise, machines get at most this long to come back.
	homecoming  = 10 * time.Minute
	strandEvery = 10
)

// A reaper ends what has run out: leases, asks, and the wait for a machine.
type reaper struct {
	*Scheduler
	// The database has answered every pass since steady. Both are wall times, so that a machine's sleep counts as an outage.
	steady, last time.Time
	passes       int
}

func (r *reaper) pass(ctx context.Context) (time.Duration, error) {
	err := r.store.ExpireAsks(ctx)
	now := time.Now().Round(0)
	if err != nil || now.Sub(r.last).Abs() > renewal {
		r.steady = now
	}
	r.last = now
	if now.Sub(r.steady) >= renewal {
		err = r.store.ExpireLeases(ctx)
	}
	if r.passes++; r.passes%strandEvery == 0 && now.Sub(r.steady) >= max(renewal, min(r.opts.Away, homecoming)) {
		err = errors.Join(err, r.store.FailStranded(ctx, r.opts.Away))
	}
	if err != nil {
		r.steady = now
	}
	return reapEvery, err
}
