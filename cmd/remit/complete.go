package main

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/jobctx"
)

// complete offers a command's first argument from the installation, if there is one.
func complete[T any](
	a *app, read func(*client.Client, context.Context) ([]T, error), describe func(T) (word, hint string),
) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) (offers []string, _ cobra.ShellCompDirective) {
		if len(args) > 0 || a.chooseServer(cmd) != nil || !a.installed() || a.connect(cmd.Context()) != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		items, _ := read(a.client, cmd.Context()) // a shell has nowhere to show an error
		for _, item := range items {
			if word, hint := describe(item); strings.HasPrefix(word, typed) {
				offers = append(offers, cobra.CompletionWithDesc(plain.Line(word), plain.Line(hint)))
			}
		}
		return offers, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func (a *app) completeRoutines() cobra.CompletionFunc {
	read := func(c *client.Client, ctx context.Context) ([]client.Routine, error) {
		return c.Routines(ctx, client.RoutineFilter{})
	}
	return complete(a, read, func(r client.Routine) (string, string) { return r.Name, r.Schedule })
}

// completeJobs offers the latest jobs in each of some states, or with none, the latest of all.
func (a *app) completeJobs(states ...jobctx.State) cobra.CompletionFunc {
	if len(states) == 0 {
		states = []jobctx.State{""}
	}
	read := func(c *client.Client, ctx context.Context) (jobs []jobctx.Job, _ error) {
		for _, state := range states {
			found, err := c.Jobs(ctx, client.JobFilter{State: state})
			if err != nil {
				return nil, err
			}
			jobs = append(jobs, found...)
		}
		slices.SortFunc(jobs, func(a, b jobctx.Job) int { return cmp.Compare(b.ID, a.ID) })
		return jobs, nil
	}
	return complete(a, read, func(j jobctx.Job) (string, string) {
		return string(j.ID), j.Routine + ", " + string(j.State)
	})
}

func (a *app) completeLiveJobs() cobra.CompletionFunc {
	return a.completeJobs(jobctx.Queued, jobctx.Running, jobctx.Waiting)
}

func (a *app) completeAsks() cobra.CompletionFunc {
	return complete(a, (*client.Client).Approvals, func(ask jobctx.Approval) (string, string) {
		return string(ask.ID), ask.Routine + ", " + string(ask.Tool)
	})
}

// completeWords makes a flag offer fixed words.
func completeWords[T ~string](cmd *cobra.Command, flag string, words []T) {
	offers := make([]string, len(words))
	for i, word := range words {
		offers[i] = string(word)
	}
	// the caller has just defined it
	_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(offers, cobra.ShellCompDirectiveNoFileComp))
}

// confineFileCompletion has a shell offer files only where help shows one, since by default it does so everywhere.
// It covers a command and those below it, and leaves alone whatever has a completion of its own.
func confineFileCompletion(cmd *cobra.Command) {
	if cmd.ValidArgsFunction == nil && cmd.ValidArgs == nil {
		arguments, _, _ := strings.Cut(cmd.Use, " --")
		cmd.ValidArgsFunction = completePlaceholder(arguments)
	}
	confine := func(flag *pflag.Flag) {
		placeholder, _ := pflag.UnquoteUsage(flag)
		// it fails for a flag that has its own
		_ = cmd.RegisterFlagCompletionFunc(flag.Name, completePlaceholder(placeholder))
	}
	cmd.Flags().VisitAll(confine)
	cmd.PersistentFlags().VisitAll(confine)
	for _, child := range cmd.Commands() {
		confineFileCompletion(child)
	}
}

// completePlaceholder offers what the capitals in a piece of help stand for: files, folders or nothing.
func completePlaceholder(help string) cobra.CompletionFunc {
	directive := cobra.ShellCompDirectiveNoFileComp
	switch {
	case strings.Contains(help, "FILE") || strings.Contains(help, "PATH") || strings.Contains(help, "SPEC"):
		directive = cobra.ShellCompDirectiveDefault
	case strings.Contains(help, "DIR"):
		directive = cobra.ShellCompDirectiveFilterDirs
	}
	return cobra.FixedCompletions(nil, directive)
}
