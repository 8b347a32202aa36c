package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/cmd/remit/internal/yamltext"
	"github.com/remit-run/remit/internal/plain"
)

func (a *app) learnCommand() *cobra.Command {
	short := "Print the smallest approval block that covers a routine's recorded calls"
	return a.routineCommand("learn", short, func(ctx context.Context, name string) error {
		lesson, err := a.client.Learn(ctx, name)
		if err != nil || printedJSON(a, lesson) {
			return err
		}
		a.out.Linef("# Learnt from %s in %s. Read it before you paste it in.",
			plain.Count(lesson.Calls, "call"), plain.Count(lesson.Jobs, "job"))
		for _, note := range lesson.Notes {
			a.out.Linef("# Note: %s.", note)
		}
		a.out.Block("", view.Normal, yamltext.Approval(lesson.Approval))
		return nil
	})
}
