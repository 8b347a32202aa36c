package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
)

func (a *app) stateCommand() *cobra.Command {
	var forget string
	short := "List what a routine's jobs have remembered, or drop a value"
	cmd := a.routineCommand("state", short, func(ctx context.Context, name string) error {
		if forget != "" {
			err := a.client.Forget(ctx, name, forget)
			if err == nil {
				result(a, removal{Name: forget}, "%s has forgotten %s", name, forget)
			}
			return err
		}
		values, err := a.client.State(ctx, name)
		if err != nil {
			return err
		}
		return list(a, values, "nothing is remembered", []string{"KEY", "KEPT", "JOB", "TRUST", "VALUE"}, stateRow)
	})
	cmd.Example = "  remit state watch\n  remit state watch --forget last_version"
	cmd.Flags().StringVar(&forget, "forget", "", "drop the value of this `KEY`, so that the next job finds it unset")
	return cmd
}

func stateRow(r client.Remembered) []view.Span {
	trust := view.S("-")
	if r.Untrusted {
		trust = view.S("untrusted").In(view.Warn)
	}
	return []view.Span{
		view.Text(r.Key), view.Time(r.At), view.Text(r.Job), trust, view.Text(r.Value),
	}
}
