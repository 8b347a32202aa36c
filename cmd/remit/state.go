package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
)

func (a *app) stateCommand() *cobra.Command {
	var forget string
	cmd := &cobra.Command{
		Use:               "state ROUTINE",
		Short:             "List what a routine's jobs have remembered, or drop a value",
		Example:           "  remit state watch\n  remit state watch --forget last_version",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: a.completeRoutines,
		RunE: a.with(func(ctx context.Context, c *client.Client, args []string) error {
			if forget != "" {
				err := c.Forget(ctx, args[0], forget)
				if err == nil {
					result(a, removal{Name: forget}, "%s has forgotten %s", args[0], forget)
				}
				return err
			}
			values, err := c.State(ctx, args[0])
			if err != nil {
				return err
			}
			return list(a, values, "nothing is remembered", []string{"KEY", "KEPT", "JOB", "TRUST", "VALUE"}, stateRow)
		}),
	}
	cmd.Flags().StringVar(&forget, "forget", "", "drop the value of this `KEY`, so that the next job finds it unset")
	return cmd
}

func stateRow(r client.Remembered) []view.Span {
	trust := view.S("-")
	if r.Untrusted {
		trust = view.S("untrusted").In(view.Warn)
	}
	return []view.Span{
		view.S("%s", r.Key), view.S("%s", view.When(r.At)), view.S("%s", r.Job), trust, view.S("%s", r.Value),
	}
}
