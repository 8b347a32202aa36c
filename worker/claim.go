package worker

import (
	"context"
	"time"

	"github.com/remit-run/remit/internal/wakeup"
)

const (
	// slotWait is how long a worker sits on envelopes that it has no slot for.
	// Quick jobs free their slots within it, and slow ones go to other workers.
	slotWait   = 50 * time.Millisecond
	claimPause = 200 * time.Millisecond
	maxClaim   = 256
)

func (w *Worker) release(slots int) {
	for range slots {
		w.free <- struct{}{}
	}
}

// room waits until the worker has a free slot, and leases that it has lately renewed.
func (w *Worker) room(ctx context.Context) {
	select {
	case <-w.free:
		w.release(1)
	case <-ctx.Done():
	}
	for ctx.Err() == nil && !w.fresh() {
		wakeup.Sleep(ctx, claimPause)
	}
}

// take claims as many envelopes as it has slots for, and returns the rest.
func (w *Worker) take(ctx, recording context.Context, envelopes [][]byte) [][]byte {
	patience, cancel := context.WithTimeout(ctx, slotWait)
	defer cancel()
	for len(envelopes) > 0 {
		n := w.reserve(patience, min(len(envelopes), maxClaim))
		if n == 0 {
			break
		}
		if ctx.Err() != nil || !w.fresh() {
			w.release(n)
			break
		}
		// The slots are reserved, so the next envelopes need not wait for this claim, and can share its commit.
		some := envelopes[:n]
		w.claims.Go(func() { w.claim(ctx, recording, some) })
		envelopes = envelopes[n:]
	}
	return envelopes
}

// claim starts the jobs of envelopes that have a slot reserved each. If it fails, the reconciler sends them again.
func (w *Worker) claim(ctx, recording context.Context, envelopes [][]byte) {
	covered := w.coveredUntil()
	leases, dropped, err := w.store.Claim(ctx, &w.self, envelopes)
	for _, why := range dropped {
		w.log.Warn("dropped an envelope from Redis", "why", why)
	}
	if err != nil && ctx.Err() == nil {
		w.log.Warn("cannot claim jobs", "error", err)
		wakeup.Sleep(ctx, claimPause)
	}
	w.release(len(envelopes) - len(leases))
	for _, lease := range leases {
		w.start(recording, lease, covered)
	}
}

// reserve takes up to most free slots. If there is none, it waits for one until ctx ends.
func (w *Worker) reserve(ctx context.Context, most int) (n int) {
	for n < most {
		select {
		case <-w.free:
			n++
			continue
		default:
		}
		if n > 0 {
			break
		}
		select {
		case <-w.free:
			n++
		case <-ctx.Done():
			return 0
		}
	}
	return n
}
