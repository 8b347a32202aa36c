package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/describe"
	"github.com/remit-run/remit/jobctx"
)

func (a *app) approvalsCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "approvals [ID]",
		Short:             "Show the asks that wait for a person, or one ask with its outcome",
		Example:           "  remit approvals",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeAsks(),
		RunE: a.with(func(ctx context.Context, args []string) (err error) {
			asks := make([]jobctx.Approval, 1)
			if len(args) == 1 {
				asks[0], err = a.client.Approval(ctx, jobctx.ApprovalID(args[0]))
			} else {
				asks, err = a.client.Approvals(ctx)
			}
			if err != nil {
				return err
			}
			if a.json || len(asks) == 0 {
				return list(a, asks, "nothing waits for a person", nil, nil)
			}
			for _, ask := range asks {
				a.out.Ask(ask)
				a.out.Line()
			}
			if asks[0].State == jobctx.Pending {
				a.out.Linef("answer with `remit approve ID` or `remit deny ID`")
			}
			return nil
		}),
	}
}

// answerCommand returns a command that gives an answer to the ask that it names.
func (a *app) answerCommand(verb, short, example string, answer *jobctx.Answer) *cobra.Command {
	cmd := &cobra.Command{
		Use: verb + " ID", Short: short, Example: example, Args: cobra.ExactArgs(1),
		ValidArgsFunction: a.completeAsks(),
		RunE: a.with(func(ctx context.Context, args []string) error {
			ask, err := a.client.Decide(ctx, jobctx.ApprovalID(args[0]), *answer)
			if err != nil {
				return err
			}
			if ask.State == jobctx.Pending {
				result(a, ask, "your approval of %s is recorded; it needs %s", view.Title(ask.Tool, ask.Summary),
					describe.Needs(ask))
				return nil
			}
			standing := ""
			if answer.Always {
				standing = ", and for 30 days in every job of " + ask.Routine
			}
			result(a, ask, "%s %s in job %s%s", ask.State, view.Title(ask.Tool, ask.Summary), ask.Job, standing)
			a.hint(ctx, ask.Job)
			return nil
		}),
	}
	cmd.Flags().StringVar(&answer.Note, "note", "", "`TEXT` for the record; a model whose call is denied reads it")
	return cmd
}

func (a *app) approveCommand() *cobra.Command {
	answer := &jobctx.Answer{Approve: true}
	cmd := a.answerCommand("approve", "Let the one call that an ask is about run", "  remit approve 9xq4", answer)
	cmd.Flags().BoolVar(&answer.Always, "always", false,
		"also grant this exact call to the routine's other jobs, for 30 days")
	return cmd
}

func (a *app) denyCommand() *cobra.Command {
	return a.answerCommand("deny",
		"Refuse the call that an ask is about", `  remit deny 9xq4 --note "not on a Friday"`, &jobctx.Answer{})
}
