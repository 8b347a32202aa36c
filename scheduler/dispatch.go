package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/wakeup"
	"github.com/remit-run/remit/jobctx"
)

const (
	dispatchEvery = 200 * time.Millisecond
	// A subqueue whose oldest job has not moved for settle, and that is empty in Redis, has lost envelopes.
	settle = 350 * time.Millisecond
	// One that is not empty may just be slow, so its oldest jobs are sent again ever more rarely, from stall on.
	stall    = 2 * time.Second
	maxStall = 5 * time.Minute

	page      = 1024
	maxRefill = 16 * page
)

// A dispatcher sends to Redis what the database says should be there. Sending a job twice does no harm.
type dispatcher struct {
	*Scheduler
	heads map[storage.Subqueue]*head
}

// A head is the oldest queued job of a subqueue, as a dispatcher has watched it.
type head struct {
	id    jobctx.JobID
	since time.Time
	tries int
}

func (d *dispatcher) pass(ctx context.Context) (time.Duration, error) {
	idle, err := d.store.Idle(ctx)
	if err != nil {
		return 0, err
	}
	if idle {
		return wakeup.Next(dispatchEvery), d.mend(ctx, nil)
	}
	errs := []error{d.store.Advance(ctx), d.startFollowers(ctx)}
	backlog, err := d.store.Backlog(ctx)
	if err != nil {
		return 0, err
	}
	if backlog.Held {
		errs = append(errs, d.store.Unblock(ctx), d.store.GrantLocks(ctx))
		if backlog, err = d.store.Backlog(ctx); err != nil {
			return 0, err
		}
	}
	wait := dispatchEvery
	for _, subqueue := range backlog.Pending {
		if !d.queue.Reaches(subqueue) {
			continue
		}
		due, err := d.store.Promote(ctx, subqueue, page)
		if err == nil {
			err = d.queue.Send(ctx, subqueue, due)
		}
		errs = append(errs, err)
		if len(due) == page {
			wait = 0
		}
	}
	return wait, errors.Join(append(errs, d.mend(ctx, backlog.Dispatched))...)
}

// mend looks for subqueues whose envelopes Redis has lost.
func (d *dispatcher) mend(ctx context.Context, oldest map[storage.Subqueue]jobctx.JobID) error {
	before := d.heads
	d.heads = map[storage.Subqueue]*head{}
	if len(oldest) == 0 && before != nil {
		return nil
	}
	wiped, err := d.queue.Wiped(ctx)
	if err != nil {
		return err
	}
	var errs []error
	for subqueue, id := range oldest {
		h := before[subqueue]
		if h == nil || h.id != id {
			h = &head{id: id, since: time.Now()}
		}
		d.heads[subqueue] = h
		if d.queue.Reaches(subqueue) {
			errs = append(errs, d.mendSubqueue(ctx, subqueue, h, wiped))
		}
	}
	return errors.Join(errs...)
}

func (d *dispatcher) mendSubqueue(ctx context.Context, subqueue storage.Subqueue, h *head, wiped bool) error {
	stuck, most := time.Since(h.since), maxRefill
	if !wiped {
		if stuck < settle {
			return nil
		}
		empty, err := d.queue.Empty(ctx, subqueue)
		if err != nil || !empty && stuck < min(stall<<min(h.tries, 8), maxStall) {
			return err
		}
		if mine, err := d.queue.Turn(ctx, subqueue, settle); err != nil || !mine {
			return err
		}
		if !empty {
			most = 1 << (2 * min(h.tries, 4))
			h.tries++
		}
	}
	h.since = time.Now()
	for after := jobctx.JobID(""); most > 0; most -= page {
		jobs, last, err := d.store.Envelopes(ctx, subqueue, after, min(most, page))
		if err == nil {
			err = d.queue.Send(ctx, subqueue, jobs)
		}
		after = last
		if err != nil || len(jobs) < page {
			return err
		}
	}
	return nil
}
