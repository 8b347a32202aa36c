package worker

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

const defaultTimeout = time.Hour

// A run is one lease's worth of a job.
type run struct {
	key      leaseKey
	lease    *storage.Lease
	cancel   context.CancelCauseFunc // its cause is a *execution.Halt
	kill     context.CancelFunc      // takes their grace from the job's commands
	stopping atomic.Bool
	commands atomic.Int32  // that are running, or whose result still has time to be written
	done     chan struct{} // closed once nothing of the run is left
	drained  atomic.Pointer[jobctx.Reason]
	deadline atomic.Pointer[time.Time]
}

// stop ends the run's calls. Commands get their stop_grace, unless the job has lost its right
// to run, or a shutdown finds them stopping already, as a second Ctrl-C does.
func (r *run) stop(halt *execution.Halt) {
	again := r.stopping.Swap(true)
	r.cancel(halt)
	barred := halt.Reason == jobctx.ReasonRevoked || halt.Reason == jobctx.ReasonLeaseLost
	if barred || again && halt.Reason == jobctx.ReasonShutdown {
		r.kill()
	}
}

// drain lets the present call finish, and starts no other.
func (r *run) drain(why jobctx.Reason) { r.drained.Store(&why) }

func (r *run) draining() jobctx.Reason {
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
	r.done = make(chan struct{})
	ctx = execution.WithStop(ctx, execution.Stop{Kill: killed.Done(), Hold: r.hold})
	r.deadline.Store(&covered)
	w.mu.Lock()
	w.running[r.key] = r
	w.mu.Unlock()
	select {
	case w.started <- struct{}{}:
	default:
	}
	w.occupy(func() {
		recording, release := r.outlastCommands(recording)
		defer release()
		if err := w.work(ctx, recording, r); err != nil {
			w.log.Warn("gave up a job; it carries on from its journal", "job", r.key.id, "error", err)
		}
		cancel(nil)
		close(r.done)
		w.mu.Lock()
		delete(w.running, r.key)
		w.mu.Unlock()
		w.release(1)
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
	past, err := r.lease.Open(ctx)
	if err != nil && ctx.Err() == nil {
		return r.lease.End(recording, jobctx.Failed, jobctx.ReasonToolError, err.Error())
	}
	if err != nil {
		return err
	}
	if past.Job.Plan.RetryOf != "" || r.key.fence > 1 {
		w.awaitEarlierRuns(ctx, r, &past.Job)
	}
	if limit := time.Duration(cmp.Or(past.Job.Plan.Timeout, jobctx.Duration(defaultTimeout))); limit > 0 {
		late := func() {
			r.stop(&execution.Halt{State: jobctx.Failed, Reason: jobctx.ReasonTimeout, Detail: "the job ran past its timeout of " + limit.String()})
		}
		ctx = execution.WithTimeout(ctx, limit-past.Ran)
		defer time.AfterFunc(limit-past.Ran, late).Stop()
		if past.Ran >= limit {
			late()
		}
	}
	session, err := w.setup.Load().host.Start(ctx, execution.Claim{
		Store: w.store, Lease: r.lease, Past: past, Draining: r.draining, Recording: recording,
		Deadline: func() time.Time { return *r.deadline.Load() },
	})
	if err != nil {
		return err
	}
	err = runSteps(ctx, session, &past.Job.Plan)
	session.Close()
	if err == nil {
		return r.lease.End(recording, jobctx.Succeeded, "", "")
	}
	halt, ok := errors.AsType[*execution.Halt](err)
	if !ok || halt.Reason == jobctx.ReasonLeaseLost {
		return err
	}
	w.log.Info("job stopped", "state", halt.State, "job", r.key.id, "routine", past.Job.Routine, "why", halt.Error())
	if halt.State.Ended() {
		return r.lease.End(recording, halt.State, halt.Reason, halt.Detail)
	}
	leave := storage.Leave{Ran: past.Ran + time.Since(began), Untie: session.Portable()}
	if halt.State == jobctx.Waiting {
		return r.lease.Park(recording, leave, halt.Ask)
	}
	return r.lease.Requeue(recording, leave, halt.Reason, halt.Delay)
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

// hold counts a command until lastWrites after its end.
func (r *run) hold() (release func()) {
	r.commands.Add(1)
	return func() { time.AfterFunc(lastWrites, func() { r.commands.Add(-1) }) }
}

// outlastCommands returns a context that ends with its parent, but not while the run holds a command.
// A worker that shuts down waits for a command's stop_grace, and so must the writing of its result.
func (r *run) outlastCommands(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	unhook := context.AfterFunc(parent, func() {
		for r.commands.Load() > 0 && ctx.Err() == nil {
			pause(ctx, watchEvery)
		}
		cancel()
	})
	return ctx, func() {
		unhook()
		cancel()
	}
}
