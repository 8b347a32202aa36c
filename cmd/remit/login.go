package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
)

func (a *app) loginCommand() *cobra.Command {
	var at, name string
	var scopes, routines []string
	var revoke bool
	cmd := &cobra.Command{
		Use:     "login",
		Short:   "Print a one-time link that signs a browser in to the pages",
		Example: "  remit login\n  remit login --name phone --scope approve",
		Args:    cobra.NoArgs,
		RunE: a.with(func(ctx context.Context, _ []string) error {
			if revoke {
				if err := a.client.SignOutAll(ctx); err != nil {
					return err
				}
				result(a, removal{Name: "sessions"}, "signed every browser out, and voided the unused links")
				return nil
			}
			want := client.Credential{Name: cmp.Or(name, loginName()), Scopes: scopesOf(scopes), Routines: routines}
			return a.printLink(ctx, at, want)
		}),
	}
	cmd.Flags().StringVar(&at, "url", "", "the server's `URL` (default: that of the last one started)")
	cmd.Flags().StringVar(&name, "name", "",
		"the `NAME` that the session's decisions are recorded under (default: yours)")
	cmd.Flags().StringSliceVar(&scopes, "scope", []string{string(client.ScopeAdmin)},
		"what the session may do besides read: write, approve or admin")
	routineFlag(cmd, &routines)
	cmd.Flags().BoolVar(&revoke, "revoke-all", false, "sign every browser out instead")
	return cmd
}

// loginName is the author, unless the system's names have characters that a session's cannot.
func loginName() string {
	own := client.Credential{Name: author(), Scopes: []client.Scope{client.ScopeRead}}
	if own.Validate() == nil {
		return own.Name
	}
	return "owner"
}

func (a *app) printLink(ctx context.Context, at string, want client.Credential) error {
	link, err := a.client.SignInLink(ctx, at, want)
	if err != nil {
		return err
	}
	if !a.json {
		a.err.Linef("This link signs one browser in, until %s:", view.When(link.ExpiresAt))
	}
	result(a, link, "%s", link.URL)
	return nil
}
