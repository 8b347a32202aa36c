package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/lint"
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
			c, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			stored, err := c.Apply(cmd.Context(), routines...)
			if err != nil {
				return err
			}
			for _, r := range routines {
				a.warn(r.File, lint.Routine(r))
			}
			for _, r := range stored {
				a.printRoutine("applied", r)
			}
			return nil
		},
	}
}

// printRoutine prints what was done to a routine, and when it runs next.
func (a *app) printRoutine(done string, r client.Routine) {
	state := ""
	if !r.NextSlot.IsZero() {
		state = "; next at " + view.When(r.NextSlot)
	} else if r.Paused != "" && string(r.Paused) != done {
		state = "; it is " + nextOf(r, time.Now()).Text
	}
	result(a, r, "%s %s%s", done, r.Name, state)
}
