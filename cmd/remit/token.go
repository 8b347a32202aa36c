package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/scheduler"
)

const tokenExample = "  remit token create ci --scope read,write"

func (a *app) tokenCommand() *cobra.Command {
	ls := &cobra.Command{
		Use: "list", Short: "List the tokens' names and scopes", Example: "  remit token list", Args: cobra.NoArgs,
		RunE: a.with(func(ctx context.Context, s *scheduler.Scheduler, _ []string) error {
			tokens, err := a.store.Credentials(ctx, storage.TokenCredential)
			if err != nil {
				return err
			}
			return list(a, tokens, "no tokens", []string{"NAME", "SCOPES", "CREATED", "EXPIRES"}, func(p resource.Credential) []view.Span {
				expires := view.S("never")
				if !p.ExpiresAt.IsZero() {
					expires = view.S("%s", view.When(p.ExpiresAt))
				}
				return []view.Span{view.S("%s", p.Name), view.S("%s", view.List(p.Scopes)), view.S("%s", view.When(p.CreatedAt)), expires}
			})
		}),
	}
	revoke := &cobra.Command{
		Use: "revoke NAME", Aliases: []string{"delete"}, Short: "Revoke a token, at once", Example: "  remit token revoke ci", Args: cobra.ExactArgs(1),
		RunE: a.with(func(ctx context.Context, s *scheduler.Scheduler, args []string) error {
			if err := a.store.RevokeToken(ctx, args[0]); err != nil {
				return err
			}
			result(a, removal{Name: args[0]}, "revoked the token %s", args[0])
			return nil
		}),
	}
	return parent("token", "Make and revoke tokens for the API", tokenExample, a.tokenCreateCommand(), ls, revoke)
}

// A newToken is the JSON of token create.
type newToken struct {
	resource.Credential
	Token string `json:"token"`
}

func (a *app) tokenCreateCommand() *cobra.Command {
	var scopes []string
	var life time.Duration
	cmd := &cobra.Command{
		Use:   "create NAME --scope SCOPE...",
		Short: "Make a token, and print it this once",
		Long: `Make a token, and print it this once. Only its hash is stored.

  read     see routines, jobs, asks and workers
  write    trigger, cancel, retry, pause and resume
  approve  answer asks
  admin    everything, and alone: apply routines, save overrides, standing grants, tokens`,
		Example: tokenExample,
		Args:    cobra.MinimumNArgs(1),
		RunE: a.with(func(ctx context.Context, s *scheduler.Scheduler, args []string) error {
			if len(scopes) == 0 {
				return usagef("a token needs --scope, with any of read, write, approve and admin")
			}
			pass, err := newPass(args[0], append(scopes, args[1:]...)) // as in --scope read write
			if err != nil {
				return err
			}
			if life > 0 {
				pass.ExpiresAt = a.store.Now().Add(life)
			}
			token, err := a.store.IssueCredential(ctx, storage.TokenCredential, &pass)
			if err == nil {
				result(a, newToken{pass, token}, "%s", token)
			}
			return err
		}),
	}
	cmd.Flags().StringSliceVar(&scopes, "scope", nil, "a `SCOPE`; may be repeated, or a list with commas")
	completeWords(cmd, "scope", []resource.Scope{resource.ScopeRead, resource.ScopeWrite, resource.ScopeApprove, resource.ScopeAdmin})
	cmd.Flags().Var(&duration{value: &life}, "expires", "how long it lasts, such as 90d (default: until it is revoked)")
	return cmd
}

func newPass(name string, scopes []string) (resource.Credential, error) {
	pass := resource.Credential{Name: name}
	for _, scope := range scopes {
		pass.Scopes = append(pass.Scopes, resource.Scope(strings.ToLower(strings.TrimSpace(scope))))
	}
	if err := pass.Validate(); err != nil {
		return pass, usageError{err}
	}
	return pass, nil
}
