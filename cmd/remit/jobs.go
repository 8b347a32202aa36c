package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/jobctx"
)

var states = []jobctx.State{
	jobctx.Queued, jobctx.Running, jobctx.Waiting, jobctx.Succeeded, jobctx.Failed, jobctx.Cancelled, jobctx.Skipped,
}

func (a *app) jobsCommand() *cobra.Command {
	var f client.JobFilter
	cmd := &cobra.Command{
		Use:     "jobs",
		Short:   "List jobs, newest first",
		Example: "  remit jobs --routine nightly --state failed",
		Args:    cobra.NoArgs,
		RunE: a.with(func(ctx context.Context, _ []string) error {
			f.State = jobctx.State(strings.ToLower(string(f.State)))
			if f.State != "" && !slices.Contains(states, f.State) {
				return usagef("--state %s is not one of %s", f.State, view.List(states))
			}
			if f.Limit < 1 {
				return usagef("--limit must be at least 1")
			}
			jobs, err := a.client.Jobs(ctx, f)
			if err != nil {
				return err
			}
			heads := []string{"ID", "ROUTINE", "STATE", "CREATED", "TOOK", "WORKER", "PARENT"}
			if !slices.ContainsFunc(jobs, func(j jobctx.Job) bool { return j.Parent != "" }) {
				heads = heads[:len(heads)-1]
			}
			return list(a, jobs, "no jobs", heads,
				func(j jobctx.Job) []view.Span {
					state := view.State(j.State, j.Reason)
					if j.Missed > 1 {
						state.Text += fmt.Sprintf(" x%d", j.Missed)
					}
					return []view.Span{
						view.Text(j.ID), view.Text(j.Routine), state, view.Time(j.CreatedAt),
						view.Text(took(j)), view.Text(j.Worker), view.Text(j.Parent),
					}[:len(heads)]
				})
		}),
	}
	cmd.Flags().StringVar(&f.Routine, "routine", "", "only the jobs of the routine with this `NAME`")
	cmd.Flags().StringVar((*string)(&f.State), "state", "", "only jobs in this `STATE`: "+view.List(states))
	cmd.Flags().StringVar((*string)(&f.Parent), "parent", "", "only the jobs that this `JOB` started")
	cmd.Flags().IntVar(&f.Limit, "limit", 50, "the most jobs to list")
	_ = cmd.RegisterFlagCompletionFunc("routine", a.completeRoutines()) // the flag exists
	completeWords(cmd, "state", states)
	return cmd
}

func took(j jobctx.Job) string {
	if j.StartedAt.IsZero() || j.EndedAt.IsZero() {
		return "-"
	}
	return view.Took(j.EndedAt.Sub(j.StartedAt))
}

// jobCommand returns a command whose one argument is a job's id.
func (a *app) jobCommand(
	verb, short string, do func(context.Context, jobctx.JobID) error,
) *cobra.Command {
	return &cobra.Command{
		Use: verb + " JOB", Short: short,
		Example: "  remit " + verb + " 7k2m    # any unique start or ending of the id",
		Args:    cobra.ExactArgs(1), ValidArgsFunction: a.completeJobs(),
		RunE: a.with(func(ctx context.Context, args []string) error {
			return do(ctx, jobctx.JobID(args[0]))
		}),
	}
}

// stopWait is how long cancel waits to see a running job stop.
const stopWait = 3 * time.Second

func (a *app) cancelCommand() *cobra.Command {
	short := "Cancel a job, and end its processes"
	cmd := a.jobCommand("cancel", short, func(ctx context.Context, id jobctx.JobID) error {
		job, err := a.client.Cancel(ctx, id)
		if err != nil {
			return err
		}
		if job.State.Ended() {
			return a.printJobs(job)
		}
		patience, stop := context.WithTimeout(ctx, stopWait)
		defer stop()
		switch ended, err := a.client.Wait(patience, job); {
		case err == nil:
			job = ended[0]
		case len(job.Plan.Finally) > 0 || job.State == jobctx.Waiting:
			a.err.Linef("the job ends once its children have stopped and its finally has run; "+
				"`remit logs -f %s` follows it", job.ID)
		default:
			a.err.Linef("the worker %s has not stopped the job yet; "+
				"it will be cancelled when that worker answers or its lease runs out", job.Worker)
		}
		return a.printJobs(job)
	})
	cmd.ValidArgsFunction = a.completeLiveJobs()
	return cmd
}

func (a *app) retryCommand() *cobra.Command {
	var wait bool
	short := "Queue a new job that carries on from a failed one's finished steps"
	cmd := a.jobCommand("retry", short, func(ctx context.Context, id jobctx.JobID) error {
		job, err := a.client.Retry(ctx, id)
		if err != nil {
			return err
		}
		if old, _ := a.client.Job(ctx, job.Plan.RetryOf); old.Reason == jobctx.ReasonDenied {
			a.err.Linef("the new job has the old one's context; to use a changed routine, run or trigger it instead")
		}
		if len(job.Plan.Finally) > 0 {
			a.err.Linef(
				"steps that succeeded are not run again; if finally has undone their work, trigger a new job instead")
		}
		return a.queued(ctx, []jobctx.Job{job}, wait)
	})
	cmd.ValidArgsFunction = a.completeJobs(jobctx.Failed, jobctx.Cancelled)
	cmd.Flags().BoolVar(&wait, "wait", false, "wait for the end, and exit with the job's status")
	return cmd
}

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	cmd := a.jobCommand("logs", "Print a job's steps and their output, or with --json its events",
		func(ctx context.Context, id jobctx.JobID) error {
			job, err := a.client.Job(ctx, id)
			if err != nil {
				return err
			}
			events := a.newEventPrinter(job)
			if !follow {
				return events.catchUp(ctx)
			}
			if err := events.follow(ctx); events.end == nil {
				return err
			}
			return nil // the log was printed, however the job went
		})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the job ends")
	return cmd
}
