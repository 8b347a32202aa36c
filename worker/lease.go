package worker

import (
	"context"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/wakeup"
	"github.com/remit-run/remit/jobctx"
)

const (
	renewEvery = time.Second
	// watchEvery is how often a busy worker looks for jobs that it must stop.
	watchEvery = 250 * time.Millisecond
	// margin is how long before a lease can be given away its guarded calls are ended.
	margin       = time.Second
	queryTimeout = 3 * time.Second
)

// A leaseKey tells a lease from an earlier one on the same job, which may still be winding down.
type leaseKey struct {
	id    jobctx.JobID
	fence int64
}

func (w *Worker) coveredUntil() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.covered
}

func (w *Worker) fresh() bool { return time.Until(w.coveredUntil()) > margin }

func (w *Worker) busy() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.running) > 0 || len(w.free) < cap(w.free)
}

// renew sends a heartbeat. The time that it covers counts from before it was sent.
func (w *Worker) renew(ctx context.Context) error {
	self := w.self
	if !self.Foreground { // a probe would only slow a single run's start
		self.Sandbox, _ = w.setup.Load().host.Probe()
	}
	self.Policy = w.setup.Load().digest
	sent := time.Now()
	if err := w.heartbeat(ctx, self); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.covered = sent.Add(storage.LeaseTime - margin)
	return nil
}

// keepLeases renews the worker's leases and stops the jobs that it should no longer run. It goes on until
// shutdown has ended and no job is left, since a command that is using its stop_grace still needs its lease.
func (w *Worker) keepLeases(shutdown context.Context) {
	ctx, finish := context.WithCancel(context.WithoutCancel(shutdown))
	defer finish()
	context.AfterFunc(shutdown, func() {
		w.jobs.Wait()
		finish()
	})
	renewed, failing := time.Now(), false
	var strays map[leaseKey]time.Time
	for ctx.Err() == nil {
		wait := renewEvery
		if w.busy() || failing || w.self.Foreground {
			wait = watchEvery
		}
		w.rest(ctx, wakeup.Next(wait))
		query, cancel := context.WithTimeout(ctx, queryTimeout)
		var err error
		if time.Since(renewed).Round(watchEvery) >= renewEvery || failing {
			renewed = time.Now()
			err = w.renew(query)
		}
		if err == nil {
			strays, err = w.watch(query, strays)
		}
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			w.log.Warn("cannot renew leases; taking no jobs until the database is back", "error", err)
		} else if err == nil && failing {
			w.log.Info("leases are renewed again")
		}
		failing = err != nil
	}
}

// rest waits, but no longer than watchEvery after a job has started.
func (w *Worker) rest(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
	case <-timer.C:
	case <-w.started:
		wakeup.Sleep(ctx, watchEvery)
	}
}

// watch compares the jobs that the worker runs with those that the database gives
// it. Strays are in the database alone, by when they were first seen.
func (w *Worker) watch(ctx context.Context, strays map[leaseKey]time.Time) (map[leaseKey]time.Time, error) {
	runs := map[leaseKey]*run{}
	w.each(func(r *run) { runs[r.key] = r })
	covered := w.coveredUntil()
	leased, err := w.store.LeasedJobs(ctx, w.self.ID)
	if err != nil {
		return strays, err
	}
	still := map[leaseKey]time.Time{}
	for _, h := range leased {
		key := leaseKey{h.ID, h.Fence}
		r := runs[key]
		delete(runs, key)
		switch since, seen := strays[key]; {
		case r != nil:
			r.deadline.Store(&covered)
			if h.Cancel != "" {
				r.stop(&execution.Ending{State: jobctx.Cancelled, Reason: h.Cancel})
			}
		case !seen:
			still[key] = time.Now() // most likely claimed a moment ago
		case time.Since(since) < 2*renewEvery:
			still[key] = since
		default:
			if err := w.store.ReleaseLease(ctx, h); err != nil {
				return strays, err
			}
		}
	}
	for _, r := range runs {
		r.stop(&execution.Suspend{Reason: jobctx.ReasonLeaseLost}) // or it has just ended, and then this is harmless
	}
	return still, nil
}
