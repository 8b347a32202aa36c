package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/review"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/worker"
)

// foreground has the flags of a command that runs one job itself.
type foreground struct {
	policy, name string
	noWait       bool
	grace        time.Duration
}

func (f *foreground) flags(cmd *cobra.Command) {
	policyFlag(cmd, &f.policy)
	graceFlag(cmd, &f.grace)
	cmd.Flags().StringVar(&f.name, "name", "", "this worker's `NAME`, for a job that is pinned to one (default: the host's name)")
	cmd.Flags().BoolVar(&f.noWait, "no-wait", false, "leave at an ask, with exit status 4")
}

// A desk is a worker that takes one job alone, with its scheduler.
type desk struct {
	sched  *scheduler.Scheduler
	worker *worker.Worker
	policy policy
}

var errHandedBack = errors.New("the worker has stopped")

// attend runs the job that obtain reserves, and tells its story. It returns the exit status as an error.
func (a *app) attend(ctx context.Context, f foreground, obtain func(context.Context, desk) (jobctx.Job, error)) (_ jobctx.JobID, err error) {
	var d desk
	if d.policy, err = a.loadPolicy(f.policy); err != nil {
		return "", err
	}
	defer d.policy.close()
	if d.sched, err = a.open(ctx); err != nil {
		return "", err
	}
	if err := d.sched.Ping(ctx); err != nil {
		return "", err
	}
	d.worker, err = worker.New(a.public(), worker.Options{
		Policy: d.policy.Policy, Redis: a.redisURL(), Name: f.name, Slots: 1, Grace: f.grace, Foreground: true, Log: a.log,
	})
	if err != nil {
		return "", err
	}
	var services sync.WaitGroup
	defer services.Wait()
	telling, stopTelling := context.WithCancelCause(ctx)
	defer stopTelling(nil)
	working, stopWorking := context.WithCancel(telling)
	defer stopWorking()
	services.Go(func() { stopTelling(cmp.Or(d.worker.Run(working), errHandedBack)) })
	services.Go(func() { _ = d.sched.Reconcile(working) }) // it logs its own troubles
	select {
	case <-d.worker.Ready():
	case <-telling.Done():
		return "", context.Cause(telling)
	}
	signals := make(chan os.Signal, 2)
	// With SIGPIPE caught, a closed pipe is only a failed write.
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	defer signal.Stop(signals)
	job, err := obtain(telling, d)
	if err != nil {
		return "", err
	}
	services.Go(func() { a.obey(telling, signals, d, job.ID, stopWorking) })
	t := teller{app: a, sched: d.sched, story: a.out.Story(job), noWait: f.noWait, asks: true}
	if obstacle, _ := review.Obstacle(ctx, a.store, d.sched.Ping, job); obstacle != "" { // only a hint
		a.err.Linef("%s", obstacle)
	}
	err = t.follow(telling, job.ID)
	if closed := a.out.Err(); closed != nil {
		// A reader that leaves, as `head` does, must not leave a job half run for some later worker to find.
		a.err.Linef("remit: %v; the job runs on to its end, and `remit logs %s` has its output", closed, job.ID)
		a.out = view.New(io.Discard)
		t = teller{app: a, sched: d.sched, story: a.out.Story(job), noWait: f.noWait, asks: true}
		err = t.follow(telling, job.ID)
	}
	if errors.Is(err, errHandedBack) {
		err = t.leave(ctx, job.ID)
	}
	return job.ID, err
}

// obey cancels the job at Ctrl-C, and hands it back at any other signal. A repeated one does not wait.
func (a *app) obey(ctx context.Context, signals <-chan os.Signal, d desk, id jobctx.JobID, handBack func()) {
	for seen := false; ; {
		select {
		case <-ctx.Done():
			return
		case sig := <-signals:
			switch {
			case sig == syscall.SIGPIPE: // also raised by a broken connection, so the write's error decides
				continue
			case seen:
				handBack()
				d.worker.Abort()
			case sig != os.Interrupt:
				handBack()
			default:
				if _, err := d.sched.Cancel(ctx, id); err != nil && !errors.Is(err, refusal.ErrConflict) {
					a.log.Warn("cannot cancel the job", "error", err)
				}
			}
			seen = true
		}
	}
}
