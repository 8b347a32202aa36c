package main

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
)

func (a *app) workersCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "workers",
		Short:   "List workers with their queues, slots, sandbox, policy and last heartbeat",
		Example: "  remit workers",
		Args:    cobra.NoArgs,
		RunE: a.with(func(ctx context.Context, _ []string) error {
			workers, err := a.client.Workers(ctx)
			if err != nil {
				return err
			}
			slices.SortStableFunc(workers, func(a, b client.Worker) int { return cmp.Compare(a.Name, b.Name) })
			heading := []string{"NAME", "QUEUES", "SLOTS", "SANDBOX", "POLICY", "HEARTBEAT"}
			return list(a, workers, "no workers; start `remit serve` or `remit worker`", heading,
				func(w client.Worker) []view.Span {
					queues, beat := view.List(w.Queues), view.Time(w.Heartbeat)
					if w.Foreground {
						queues = "(its own job)"
					}
					if !w.Alive {
						beat = view.S("silent since %s", beat.Text).In(view.Bad)
					}
					return []view.Span{
						view.Text(w.Name), view.Text(queues), view.S("%d/%d", w.Running, w.Slots),
						view.Text(cmp.Or(w.Sandbox, "-")), view.Text(w.Policy), beat,
					}
				})
		}),
	}
}
