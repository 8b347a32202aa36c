package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

// complete offers a command's first argument from the store, if there is one.
func complete[T any](a *app, cmd *cobra.Command, args []string, typed string,
	read func(*storage.Store, context.Context) ([]T, error), describe func(T) (word, hint string),
) (offers []string, _ cobra.ShellCompDirective) {
	st, err := a.peek(cmd.Context())
	if err != nil || st == nil || len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	items, _ := read(st, cmd.Context()) // a shell has nowhere to show an error
	for _, item := range items {
		if word, hint := describe(item); strings.HasPrefix(word, typed) {
			offers = append(offers, cobra.CompletionWithDesc(plain.Line(word), plain.Line(hint)))
		}
	}
	return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func (a *app) completeRoutines(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	read := func(st *storage.Store, ctx context.Context) ([]storage.Routine, error) { return st.Routines(ctx) }
	return complete(a, cmd, args, typed, read, func(r storage.Routine) (string, string) { return r.Name, r.Schedule })
}

func (a *app) completeJobs(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	read := func(st *storage.Store, ctx context.Context) ([]jobctx.Job, error) {
		return st.Jobs(ctx, storage.Filter{})
	}
	return complete(a, cmd, args, typed, read, func(j jobctx.Job) (string, string) { return string(j.ID), j.Routine + ", " + string(j.State) })
}

func (a *app) completeAsks(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	return complete(a, cmd, args, typed, (*storage.Store).Approvals, func(ask jobctx.Approval) (string, string) {
		return string(ask.ID), ask.Routine + ", " + string(ask.Tool)
	})
}
