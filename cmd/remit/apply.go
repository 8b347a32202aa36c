package main

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/cmd/remit/internal/lint"
	"github.com/remit-run/remit/cmd/remit/internal/view"
)

func (a *app) applyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "apply PATH...",
		Short:   "Store routines from files or folders, all or none",
		Example: "  remit apply nightly.yaml routines/",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			routines, err := a.loadRoutines(args)
			if err != nil {
				return err
			}
			s, err := a.open(cmd.Context())
			if err != nil {
				return err
			}
			if err := s.Apply(cmd.Context(), author(), routines...); err != nil {
				return err
			}
			var names []string
			for _, r := range routines {
				a.warn(r.File, lint.Routine(r))
				names = append(names, r.Name)
			}
			return a.tellRoutines(cmd.Context(), "applied", names...)
		},
	}
}

// tellRoutines prints what was done to routines, and when each runs next.
func (a *app) tellRoutines(ctx context.Context, done string, names ...string) error {
	for some := range slices.Chunk(names, 1000) {
		stored, err := a.store.Routines(ctx, some...)
		if err != nil {
			return err
		}
		for _, r := range stored {
			state := ""
			if !r.NextSlot.IsZero() {
				state = "; next at " + view.When(r.NextSlot)
			} else if r.Paused != "" && string(r.Paused) != done {
				state = "; it is " + nextOf(r, a.store.Now()).Text
			}
			result(a, r, "%s %s%s", done, r.Name, state)
		}
	}
	return nil
}
