package worker

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/wakeup"
	"github.com/remit-run/remit/jobctx"
)

const (
	defaultTimeout        = time.Hour
	defaultFinallyTimeout = 10 * time.Minute
)

// A run is one lease's worth of a job.
type run struct {
	key      leaseKey
	lease    *storage.Lease
	cancel   context.CancelCauseFunc // its cause is an execution.Halt
	kill     context.CancelFunc      // takes their grace from the job's commands
	vacate   func()                  // frees its slot, once
	stopping atomic.Bool
	done     chan struct{} // closed once nothing of the run is left
	drained  atomic.Pointer[jobctx.Reason]
	deadline atomic.Pointer[time.Time]
}

// stop ends the run's calls. Commands get their stop_grace, unless the job has lost its right
// to run, or a shutdown finds them stopping already, as a second Ctrl-C does.
func (r *run) stop(halt execution.Halt) {
	again := r.stopping.Swap(true)
	r.cancel(halt)
	barred := halt.Why() == jobctx.ReasonRevoked || halt.Why() == jobctx.ReasonLeaseLost
	if barred || again && halt.Why() == jobctx.ReasonShutdown {
		r.kill()
	}
}

// Deadline implements execution.Lease.
func (r *run) Deadline() time.Time { return *r.deadline.Load() }

// PinToMachine implements execution.Lease.
func (r *run) PinToMachine() { r.lease.PinToMachine() }

// Draining implements execution.Lease.
func (r *run) Draining() jobctx.Reason {
	if why := r.drained.Load(); why != nil {
		return *why
	}
	return ""
}

// start runs a claimed job in a slot that is already reserved.
func (w *Worker) start(recording context.Context, lease *storage.Lease, covered time.Time) {
	killed, kill := context.WithCancel(context.Background())
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(recording))
	r := &run{key: leaseKey{lease.ID(), lease.Fence()}, lease: lease, cancel: cancel, kill: kill}
	r.done, r.vacate = make(chan struct{}), sync.OnceFunc(func() { w.release(1) })
	ctx = execution.WithStop(ctx, execution.Stop{Kill: killed.Done(), Track: w.trackCommand})
	r.deadline.Store(&covered)
	w.mu.Lock()
	w.running[r.key] = r
	w.mu.Unlock()
	wakeup.Send(w.started)
	w.occupy(func() {
		if err := w.work(ctx, recording, r); err != nil {
			w.log.Warn("gave up a job; it carries on from its journal", "job", r.key.id, "error", err)
		}
		cancel(nil)
		close(r.done)
		w.mu.Lock()
		delete(w.running, r.key)
		w.mu.Unlock()
		r.vacate()
	})
}

// occupy runs a job on the goroutine of an earlier one if it can. A job's calls
// go deep, and growing a new stack for each took a tenth of a quick job's time.
func (w *Worker) occupy(job func()) {
	select {
	case w.idle <- job:
	default:
		w.jobs.Go(func() {
			for open := true; open; job, open = <-w.idle {
				job()
			}
		})
	}
}

// work runs a job as far as it goes, and records where that was.
func (w *Worker) work(ctx, recording context.Context, r *run) error {
	began := time.Now()
	claimed, err := r.lease.Open(ctx)
	if err != nil && ctx.Err() == nil {
		return r.lease.End(recording, jobctx.Failed, jobctx.ReasonToolError, err.Error())
	}
	if err != nil {
		return err
	}
	if claimed.Job.Plan.RetryOf != "" || r.key.fence > 1 {
		w.awaitEarlierRuns(ctx, r, &claimed.Job)
	}
	if limit, key := timeoutOf(claimed); limit > 0 {
		late := func() {
			r.stop(execution.Fail(jobctx.ReasonTimeout, "the job ran past its "+key+" of "+limit.String()))
		}
		ctx = execution.WithTimeout(ctx, limit-claimed.Ran)
		defer time.AfterFunc(limit-claimed.Ran, late).Stop()
		if claimed.Ran >= limit {
			late()
		}
	}
	family := &children{store: w.store, parent: claimed}
	session, err := w.setup.Load().host.Start(ctx, execution.Claim{
		ClaimedJob: claimed, Journal: r.lease, Lease: r, Secrets: w.store, Grants: r.lease,
		Memory: w.store, Children: family, Tools: w.store, Now: w.store.Now, Recording: recording,
	})
	if err != nil {
		return err
	}
	if r.key.fence == 1 {
		err = family.check(ctx)
	}
	if err == nil {
		err = runSteps(ctx, session, &claimed.Job)
	}
	session.Close()
	r.vacate() // only the record is left to write, and the next job's claim can share its commit
	if err == nil {
		return r.lease.End(recording, jobctx.Succeeded, "", "")
	}
	logStop := func(state jobctx.State) {
		w.log.Info("job stopped", "state", state, "job", r.key.id, "routine", claimed.Job.Routine, "why", err.Error())
	}
	if end, ok := errors.AsType[*execution.Ending](err); ok {
		logStop(end.State)
		return r.lease.End(recording, end.State, end.Reason, end.Detail)
	}
	suspend, ok := errors.AsType[*execution.Suspend](err)
	if !ok || suspend.Reason == jobctx.ReasonLeaseLost {
		return err
	}
	logStop(suspend.State())
	checkpoint := storage.Checkpoint{Ran: claimed.Ran + time.Since(began), Unpin: session.Portable()}
	return r.lease.Suspend(recording, checkpoint, suspend)
}

// timeoutOf returns the running time that a job has for what it is doing, and the key that sets it.
func timeoutOf(claimed *execution.ClaimedJob) (limit time.Duration, key string) {
	if claimed.InFinally {
		return cmp.Or(time.Duration(claimed.Job.Plan.FinallyTimeout), defaultFinallyTimeout), "finally_timeout"
	}
	return cmp.Or(time.Duration(claimed.Job.Plan.Timeout), defaultTimeout), "timeout"
}

// awaitEarlierRuns keeps a job from starting beside what this worker still runs of it, or of the job that it
// retries. A worker that was cut off from the database can claim the one before it has killed the other.
func (w *Worker) awaitEarlierRuns(ctx context.Context, r *run, job *jobctx.Job) {
	var earlier []*run
	w.each(func(other *run) {
		if other.key.id == job.Plan.RetryOf || other.key.id == job.ID && other.key.fence < r.key.fence {
			earlier = append(earlier, other)
		}
	})
	for _, other := range earlier {
		select {
		case <-other.done:
		case <-ctx.Done():
		}
	}
}

// trackCommand counts a command until lastWrites after its end.
func (w *Worker) trackCommand() (release func()) {
	w.commands.Add(1)
	return func() { time.AfterFunc(lastWrites, func() { w.commands.Add(-1) }) }
}
