package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/internal/plain"
)

func (a *app) backfillCommand() *cobra.Command {
	var days client.BackfillRequest
	var inputs []string
	var wait bool
	short := "Queue a job for each past slot of some days, oldest first"
	cmd := a.routineCommand("backfill", short, func(ctx context.Context, name string) (err error) {
		if days.Inputs, err = a.pairs("--input", inputs); err != nil {
			return err
		}
		a.client.Brief = !a.json
		made, err := a.client.Backfill(ctx, name, days)
		if err != nil {
			return err
		}
		if made.LeftAlone > 0 {
			a.err.Linef("left alone, as succeeded or under way: %s", plain.Count(made.LeftAlone, "slot"))
		}
		return a.queued(ctx, made.Jobs, wait)
	})
	cmd.Long = short + ", with $REMIT_SCHEDULED_AT set to the slot.\n" +
		"Days count in the routine's zone. A slot that has succeeded or is under way is left alone."
	cmd.Example = "  remit backfill etl --from 2026-03-01 --to 2026-03-07 --wait"
	cmd.Flags().StringVar(&days.From, "from", "", "the first `DATE`, such as 2026-03-01")
	cmd.Flags().StringVar(&days.To, "to", "", "the last `DATE`, which is included")
	cmd.Flags().BoolVar(&wait, "wait", false, "wait for the end, and exit with the status of the first job that fails")
	inputFlag(cmd, &inputs)
	_, _ = cmd.MarkFlagRequired("from"), cmd.MarkFlagRequired("to") // the flags exist
	return cmd
}
