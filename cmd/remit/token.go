package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
)

const tokenExample = "  remit token create ci --scope read,write"

func (a *app) tokenCommand() *cobra.Command {
	ls := &cobra.Command{
		Use: "list", Short: "List the tokens' names and scopes", Example: "  remit token list", Args: cobra.NoArgs,
		RunE: a.with(func(ctx context.Context, _ []string) error {
			tokens, err := a.client.Tokens(ctx)
			if err != nil {
				return err
			}
			return list(a, tokens, "no tokens", []string{"NAME", "SCOPES", "CREATED", "EXPIRES"},
				func(p client.Credential) []view.Span {
					reach := view.List(p.Scopes)
					if len(p.Routines) > 0 {
						reach += " on " + view.List(p.Routines)
					}
					expires := view.S("never")
					if !p.ExpiresAt.IsZero() {
						expires = view.Time(p.ExpiresAt)
					}
					return []view.Span{view.Text(p.Name), view.Text(reach),
						view.Time(p.CreatedAt), expires}
				})
		}),
	}
	revoke := &cobra.Command{
		Use: "revoke NAME", Aliases: []string{"delete"}, Short: "Revoke a token, at once",
		Example: "  remit token revoke ci", Args: cobra.ExactArgs(1),
		RunE: a.removing((*client.Client).RevokeToken, "revoked the token %s"),
	}
	return parent("token", "Make and revoke tokens for the API", tokenExample, a.tokenCreateCommand(), ls, revoke)
}

func (a *app) tokenCreateCommand() *cobra.Command {
	var scopes, routines []string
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
		RunE: a.with(func(ctx context.Context, args []string) error {
			if len(scopes) == 0 {
				return usagef("a token needs --scope, with any of read, write, approve and admin")
			}
			// As in --scope read write, or --routine a b. A routine that is named like a scope needs its own flag.
			for _, word := range args[1:] {
				asScope := client.Credential{Name: "any", Scopes: scopesOf([]string{word})}
				if len(routines) > 0 && asScope.Validate() != nil {
					routines = append(routines, word)
				} else {
					scopes = append(scopes, word)
				}
			}
			want := client.Credential{Name: args[0], Scopes: scopesOf(scopes), Routines: routines}
			if life > 0 {
				want.ExpiresAt = time.Now().Add(life)
			}
			token, err := a.client.CreateToken(ctx, want)
			if err == nil {
				result(a, token, "%s", token.Token)
			}
			return err
		}),
	}
	cmd.Flags().StringSliceVar(&scopes, "scope", nil, "a `SCOPE`; may be repeated, or a list with commas")
	completeWords(cmd, "scope", []client.Scope{
		client.ScopeRead, client.ScopeWrite, client.ScopeApprove, client.ScopeAdmin,
	})
	routineFlag(cmd, &routines)
	cmd.Flags().Var(&duration{value: &life}, "expires", "how long it lasts, such as 90d (default: until it is revoked)")
	return cmd
}

func scopesOf(words []string) (scopes []client.Scope) {
	for _, word := range words {
		scopes = append(scopes, client.Scope(strings.ToLower(strings.TrimSpace(word))))
	}
	return scopes
}
