package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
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
			_, err := a.attend(cmd.Context(), f, func(ctx context.Context, d desk) (jobctx.Job, error) {
				return a.hold(ctx, d, jobctx.JobID(args[0]))
			})
			return err
		},
	}
	f.flags(cmd)
	return cmd
}

// hold reserves a job for the desk's worker. One that has ended is returned as it is, to be told.
func (a *app) hold(ctx context.Context, d desk, id jobctx.JobID) (jobctx.Job, error) {
	st := a.store
	// A `run` that was killed seems to have its job until its lease runs out.
	for began, told := time.Now(), false; ; told = true {
		job, err := st.Job(ctx, id)
		if err != nil || job.State.Ended() {
			return job, err
		}
		if err = st.Hold(ctx, job.ID, d.worker.ID()); !errors.Is(err, storage.ErrHeld) || time.Since(began) > storage.LeaseTime+time.Second {
			return job, err
		}
		if !told {
			a.err.Linef("waiting up to %s to see whether the command that had this job is gone", storage.LeaseTime)
		}
		time.Sleep(200 * time.Millisecond)
	}
}
