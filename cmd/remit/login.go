package main

import (
	"cmp"
	"context"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/signin"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/scheduler"
)

func (a *app) loginCommand() *cobra.Command {
	var at, name string
	var scopes []string
	var revoke bool
	cmd := &cobra.Command{
		Use:     "login",
		Short:   "Print a one-time link that signs a browser in to the pages",
		Example: "  remit login\n  remit login --name phone --scope approve",
		Args:    cobra.NoArgs,
		RunE: a.with(func(ctx context.Context, _ *scheduler.Scheduler, _ []string) error {
			if revoke {
				if err := a.store.SignOutAll(ctx); err != nil {
					return err
				}
				result(a, removal{Name: "sessions"}, "signed every browser out, and voided the unused links")
				return nil
			}
			pass, err := newPass(cmp.Or(name, loginName()), append(scopes, string(resource.ScopeRead)))
			if err == nil && at == "" {
				at, err = a.store.Address(ctx)
			}
			if err != nil {
				return err
			}
			if at == "" {
				return usagef("no server has listened on this data yet; start `remit serve`, or give --url")
			}
			if parsed, err := url.Parse(at); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
				return usagef("--url %q does not start with http:// or https:// and a host", at)
			}
			return a.printLink(ctx, a.store, at, pass.Name, pass.Scopes)
		}),
	}
	cmd.Flags().StringVar(&at, "url", "", "the server's `URL` (default: that of the last one started)")
	cmd.Flags().StringVar(&name, "name", "", "the `NAME` that the session's decisions are recorded under (default: yours)")
	cmd.Flags().StringSliceVar(&scopes, "scope", []string{string(resource.ScopeAdmin)}, "what the session may do besides read: write, approve or admin")
	cmd.Flags().BoolVar(&revoke, "revoke-all", false, "sign every browser out instead")
	return cmd
}

// loginName is the author, unless the system's names have characters that a session's cannot.
func loginName() string {
	if pass, err := newPass(author(), []string{string(resource.ScopeRead)}); err == nil {
		return pass.Name
	}
	return "owner"
}

func (a *app) printLink(ctx context.Context, st *storage.Store, at, name string, scopes []resource.Scope) error {
	link, err := signin.NewLink(ctx, st, at, name, scopes)
	if err != nil {
		return err
	}
	if !a.json {
		a.err.Linef("This link signs one browser in, until %s:", view.When(link.ExpiresAt))
	}
	result(a, link, "%s", link.URL)
	return nil
}
