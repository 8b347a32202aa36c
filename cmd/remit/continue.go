package main

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/worker"
)

func (a *app) continueCommand() *cobra.Command {
	var f foreground
	cmd := &cobra.Command{
		Use:               "continue JOB",
		Short:             "Carry on an unfinished job in the foreground",
		Example:           "  remit continue 7k2m",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeLiveJobs(),
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.policy == "" {
				path, err := a.startedUnder(cmd.Context(), jobctx.JobID(args[0]))
				if err != nil {
					return err
				}
				f.policy = path
			}
			_, err := a.runInForeground(cmd.Context(), f,
				func(ctx context.Context, w *worker.Worker, _ policy) (jobctx.Job, error) {
					return a.scheduler.Reserve(ctx, jobctx.JobID(args[0]), w.ID())
				})
			return err
		},
	}
	f.flags(cmd)
	return cmd
}

// startedUnder returns the file of the policy whose servers and models an unfinished job was started with, if any.
func (a *app) startedUnder(ctx context.Context, id jobctx.JobID) (string, error) {
	if err := a.connect(ctx); err != nil {
		return "", err
	}
	job, err := a.client.Job(ctx, id)
	if err != nil || job.State.Ended() || job.Plan.PolicyFile == "" {
		return "", err
	}
	if _, err := os.Stat(job.Plan.PolicyFile); err != nil {
		return "", fmt.Errorf("the job needs the policy that it was started under; name it with --policy: %w", err)
	}
	a.err.Linef("using the policy that the job was started under, %s", job.Plan.PolicyFile)
	return job.Plan.PolicyFile, nil
}
