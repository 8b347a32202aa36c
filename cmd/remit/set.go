package main

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
)

func (a *app) setCommand() *cobra.Command {
	var reset bool
	cmd := &cobra.Command{
		Use:   "set ROUTINE KEY=VALUE...",
		Short: "Override a routine's settings for the jobs made from now on",
		Long: `Store overrides with a routine, not in its file. The worker's policy applies whatever is set.

  autonomy=strict|supervised|autonomous|confirm
  exec=sandbox|host
  node=NAME        pin its jobs to one worker
  verbose=true     record full output in events
  elevated=30m     run the shell on the host for that long, asking for every call

KEY= with no value removes one override.`,
		Example:           "  remit set nightly autonomy=supervised verbose=true\n  remit set nightly --clear",
		Args:              cobra.MinimumNArgs(1),
		ValidArgsFunction: a.completeRoutines,
		RunE: a.with(func(ctx context.Context, c *client.Client, args []string) error {
			settings, err := a.pairs("the setting", args[1:])
			if err != nil {
				return err
			}
			if len(settings) == 0 && !reset {
				return usagef("give at least one KEY=VALUE, or --clear")
			}
			overrides, err := c.SetOverrides(ctx, args[0], settings, reset)
			if err == nil {
				result(a, overrides, "overrides of %s: %s", args[0],
					cmp.Or(view.Overrides(overrides, time.Now()), "none"))
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&reset, "clear", false, "remove all of the routine's overrides first")
	return cmd
}
