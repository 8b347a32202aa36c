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

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/worker"
)

// foreground has the flags of a command that runs one job itself.
type foreground struct {
	policy, name string
	noWait       bool
	grace        time.Duration

	// tools are offered besides the policy's.
	tools []tools.Tool
	// attached is set if the job cannot outlive this process, and its input is not a person's.
	attached bool
}

func (f *foreground) flags(cmd *cobra.Command) {
	policyFlag(cmd, &f.policy)
	graceFlag(cmd, &f.grace)
	cmd.Flags().StringVar(&f.name, "name", "",
		"this worker's `NAME`, for a job that is pinned to one (default: the host's name)")
	cmd.Flags().BoolVar(&f.noWait, "no-wait", false, "leave at an ask, with exit status 4")
}

var errHandedBack = errors.New("the worker has stopped")

// An obtainer makes or finds a job, and reserves it for a worker.
type obtainer func(context.Context, *worker.Worker, policy) (jobctx.Job, error)

// runInForeground runs one job and its descendants on a worker of its own, and prints its events.
// It returns the exit status as an error.
func (a *app) runInForeground(ctx context.Context, f foreground, obtain obtainer) (jobctx.JobID, error) {
	p, err := a.loadPolicy(f.policy)
	if err != nil {
		return "", err
	}
	defer p.close()
	p.Tools = append(p.Tools, f.tools...)
	if err := a.connect(ctx); err != nil {
		return "", err
	}
	if err := a.scheduler.Ping(ctx); err != nil {
		return "", err
	}
	w, err := worker.New(a.store, worker.Options{
		Policy: p.Policy, Redis: a.redisURL(), Name: f.name, Grace: f.grace, Foreground: true, Log: a.log,
	})
	if err != nil {
		return "", err
	}

	var services sync.WaitGroup
	defer services.Wait()
	printing, stopPrinting := context.WithCancelCause(ctx)
	defer stopPrinting(nil)
	working, stopWorking := context.WithCancel(printing)
	defer stopWorking()
	services.Go(func() { stopPrinting(cmp.Or(w.Run(working), errHandedBack)) })
	services.Go(func() { _ = a.scheduler.Reconcile(working) }) // it logs its own troubles
	select {
	case <-w.Ready():
	case <-printing.Done():
		return "", context.Cause(printing)
	}

	signals := make(chan os.Signal, 2)
	// With SIGPIPE caught, a closed pipe is only a failed write.
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGPIPE)
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
	defer signal.Stop(signals)
	job, err := obtain(printing, w, p)
	if err != nil {
		return "", err
	}
	services.Go(func() { a.obey(printing, signals, w, job, stopWorking) })
	a.hint(ctx, job.ID)

	events := a.newEventPrinter(job)
	events.asks, events.noWait, events.noPrompt = true, f.noWait, f.attached
	err = events.follow(printing)
	if closed := a.out.Err(); closed != nil && !errors.Is(err, statusWaiting) {
		// A reader that leaves, as `head` does, must not leave a job half run for some later worker to find.
		a.err.Linef("remit: %v; the job runs on to its end, and `remit logs %s` has its output", closed, job.ID)
		a.out = view.New(io.Discard)
		events.story = a.out.Story(job)
		err = events.follow(printing)
	}
	if errors.Is(err, errHandedBack) {
		err = events.leave(ctx)
	}
	return job.ID, err
}

// obey cancels the job at Ctrl-C, and hands it back at any other signal. A repeated one does not wait.
func (a *app) obey(ctx context.Context, signals <-chan os.Signal, w *worker.Worker, job jobctx.Job, handBack func()) {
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
				w.Abort()
			case sig != os.Interrupt && !job.Plan.Attached:
				handBack()
			default:
				a.cancelOwn(ctx, job.ID)
			}
			seen = true
		}
	}
}

// cancelOwn cancels the job that this process runs, unless that has ended.
func (a *app) cancelOwn(ctx context.Context, id jobctx.JobID) {
	if _, err := a.client.Cancel(ctx, id); err != nil && !errors.Is(err, client.ErrConflict) {
		a.log.Warn("cannot cancel the job", "error", err)
	}
}
