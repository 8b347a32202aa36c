package main

import (
	"context"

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
