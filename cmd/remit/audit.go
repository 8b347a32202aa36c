package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
)

func (a *app) auditCommand() *cobra.Command {
	var f client.AuditFilter
	var since time.Duration
	cmd := &cobra.Command{
		Use:     "audit",
		Short:   "List every change and every refused operation, newest first",
		Example: "  remit audit --routine nightly --since 7d\n  remit audit --refused",
		Args:    cobra.NoArgs,
		RunE: a.with(func(ctx context.Context, _ []string) error {
			if f.Limit < 1 {
				return usagef("--limit must be at least 1")
			}
			if since > 0 {
				f.Since = time.Now().Add(-since)
			}
			entries, err := a.client.Audit(ctx, f)
			if err != nil {
				return err
			}
			heading := []string{"WHEN", "WHO", "ACTION", "TARGET", "RESULT", "DETAIL"}
			return list(a, entries, "nothing on record fits", heading, auditRow)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&f.By, "by", "", "only what the caller with this `NAME` did")
	flags.StringVar(&f.Action, "action", "", "only this `COMMAND`, such as trigger or \"secret set\"")
	flags.StringVar(&f.Routine, "routine", "", "only what concerns the routine with this `NAME`")
	flags.Var(&duration{value: &since}, "since", "how far to look back, such as 7d (default: to the start)")
	flags.BoolVar(&f.Refused, "refused", false, "only what was refused")
	flags.IntVar(&f.Limit, "limit", 1000, "the most entries to list")
	_ = cmd.RegisterFlagCompletionFunc("routine", a.completeRoutines()) // the flag exists
	return cmd
}

func auditRow(e client.AuditEntry) []view.Span {
	result := view.S("allowed")
	if !e.Allowed {
		result = view.S("refused").In(view.Bad)
	}
	return []view.Span{
		view.Time(e.Time), view.Text(e.By), view.Text(e.Action), view.Text(e.Target),
		result, view.Text(e.Detail).In(view.Faint),
	}
}
