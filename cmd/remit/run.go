package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/audit"
	"github.com/remit-run/remit/internal/lint"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/worker"
)

func (a *app) runCommand() *cobra.Command {
	var f foreground
	var inputs []string
	cmd := &cobra.Command{
		Use:   "run FILE",
		Short: "Run a routine now, and show its steps and their output",
		Long: "Run a routine now, through the queue, and show its steps and their output.\n" +
			"At a terminal an ask prompts in place. Ctrl-C cancels the job; " +
			"SIGTERM hands it back after the present call.",
		Example: "  remit run nightly.yaml --input branch=dev",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			values, err := a.pairs("--input", inputs)
			if err != nil {
				return err
			}
			routine, err := config.LoadRoutine(args[0], knownTools())
			if err != nil {
				return err
			}
			a.warn(args[0], lint.Routine(routine))
			_, err = a.runRoutine(cmd.Context(), f, routine, values)
			return err
		},
	}
	f.flags(cmd)
	inputFlag(cmd, &inputs)
	return cmd
}

// runRoutine runs a routine in the foreground.
// It returns the job's id, if one was made, and the exit status as an error.
func (a *app) runRoutine(
	ctx context.Context, f foreground, routine jobctx.Routine, inputs jobctx.Vars,
) (jobctx.JobID, error) {
	if _, err := routines.NewJob(&routine, jobctx.Overrides{}, routines.Request{Inputs: inputs}); err != nil {
		return "", err
	}
	return a.runInForeground(ctx, f, func(ctx context.Context, w *worker.Worker, p policy) (jobctx.Job, error) {
		// Only this process can reserve a job for its own worker, so this goes round the client.
		ctx = audit.With(ctx, client.AuditEntry{By: author(), Action: "run", Target: routine.Name, Allowed: true})
		return a.scheduler.Submit(ctx, routine, scheduler.Request{
			Inputs: inputs, Policy: p.stored(), PolicyFile: p.storedFile(), Holder: w.ID(),
		})
	})
}
