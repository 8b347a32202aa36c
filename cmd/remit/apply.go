package main

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/lint"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
)

func (a *app) applyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "apply PATH...",
		Short:   "Store routines from files or folders, all or none",
		Example: "  remit apply nightly.yaml routines/",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			given, err := a.loadRoutines(args)
			if err != nil {
				return err
			}
			if err := a.connect(cmd.Context()); err != nil {
				return err
			}
			stored, err := a.client.Apply(cmd.Context(), given...)
			if err != nil {
				return err
			}
			for _, r := range given {
				a.warn(r.File, append(lint.Routine(r), a.unknownLinks(cmd.Context(), r)...))
			}
			for _, r := range stored {
				a.printRoutine("applied", r)
			}
			return nil
		},
	}
}

// unknownLinks names the routines that one starts or follows, and that are not stored. They may be applied later.
func (a *app) unknownLinks(ctx context.Context, r jobctx.Routine) (warnings []string) {
	for _, link := range routines.Links(&r) {
		if _, err := a.client.Routine(ctx, link.Named()); errors.Is(err, client.ErrNotFound) {
			warnings = append(warnings, link.Unknown())
		}
	}
	return warnings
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
