package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/resource"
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
		ValidArgsFunction: a.completeRoutines(),
		RunE: a.with(func(ctx context.Context, args []string) error {
			settings, err := a.pairs("the setting", args[1:])
			if err != nil {
				return err
			}
			if len(settings) == 0 && !reset {
				return usagef("give at least one KEY=VALUE, or --clear")
			}
			overrides, err := a.client.SetOverrides(ctx, args[0], settings, reset)
			if err != nil {
				return err
			}
			result(a, overrides, "overrides of %s: %s", args[0],
				cmp.Or(view.Overrides(overrides, time.Now()), "none"))
			if settings["node"] != "" {
				a.warn(args[0], a.absentNode(ctx, args[0], overrides.Node))
			}
			return nil
		}),
	}
	cmd.Flags().BoolVar(&reset, "clear", false, "remove all of the routine's overrides first")
	return cmd
}

// absentNode warns if no live worker of that name would take the routine's jobs. One may be started later.
func (a *app) absentNode(ctx context.Context, name, node string) (warnings []string) {
	r, err := a.client.Routine(ctx, name)
	if err != nil {
		return nil // the override is saved, and this is only advice
	}
	workers, err := a.client.Workers(ctx)
	if err != nil {
		return nil
	}
	queue := cmp.Or(r.Queue, resource.DefaultQueue)
	live := resource.NodesServing(workers, queue)
	if slices.Contains(live, node) {
		return nil
	}
	return []string{fmt.Sprintf(
		"no live worker named %q serves the queue %q (live: %s), so new jobs will not start; "+
			"correct the node, or start that worker",
		node, queue, cmp.Or(strings.Join(live, ", "), "none"))}
}
