package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/remit-run/remit/internal/wakeup"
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
	// The database has answered every pass since steady.
	// Both are wall times, so that a machine's sleep counts as an outage.
	steady, last time.Time
	passes       int
}

func (r *reaper) pass(ctx context.Context) (time.Duration, error) {
	// Only an outage holds the expiry of leases back. A record that cannot be dealt with holds up nothing else.
	outage := r.store.Ping(ctx)
	now := time.Now().Round(0)
	if outage != nil || now.Sub(r.last).Abs() > renewal {
		r.steady = now
	}
	r.last = now
	if outage != nil {
		return reapEvery, outage
	}
	var errs []error
	if now.Sub(r.steady) >= renewal {
		errs = append(errs, r.expireLeases(ctx))
	}
	errs = append(errs, r.store.ExpireAsks(ctx))
	r.passes++
	if r.passes%strandEvery == 0 && now.Sub(r.steady) >= max(renewal, min(r.opts.Away, homecoming)) {
		errs = append(errs, r.store.FailStranded(ctx, r.opts.Away))
	}
	return wakeup.Next(reapEvery), errors.Join(errs...)
}

// expireLeases counts a database that answers reads, but takes no writes, as an outage too: no worker could renew.
func (r *reaper) expireLeases(ctx context.Context) error {
	err := r.store.ExpireLeases(ctx)
	if err != nil {
		r.steady = time.Now().Round(0)
	}
	return err
}
