package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
)

func (a *app) grantsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "grants",
		Short:   "List or remove standing grants",
		Example: "  remit grants\n  remit grants remove 3fd8",
		Args:    cobra.NoArgs,
		RunE: a.with(func(ctx context.Context, _ []string) error {
			grants, err := a.client.Grants(ctx)
			if err != nil {
				return err
			}
			return list(a, grants, "no standing grants", []string{
				"ID", "ROUTINE", "BY", "EXPIRES", "CALL",
			}, func(g client.Grant) []view.Span {
				return []view.Span{
					view.Text(g.ID), view.Text(g.Routine), view.Text(g.By),
					view.Time(g.ExpiresAt),
					view.Text(view.Title(g.Tool, g.Summary)),
				}
			})
		}),
	}
	cmd.AddCommand(&cobra.Command{
		Use: "remove ID", Aliases: []string{"rm", "delete"}, Short: "Remove a standing grant",
		Example: "  remit grants remove 3fd8", Args: cobra.ExactArgs(1),
		ValidArgsFunction: complete(a, (*client.Client).Grants, func(g client.Grant) (string, string) {
			return g.ID, g.Routine
		}),
		RunE: a.removing((*client.Client).RemoveGrant, "removed grant %s"),
	})
	return cmd
}
