package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
)

func (a *app) routinesCommand() *cobra.Command {
	var history bool
	cmd := &cobra.Command{
		Use:               "routines [NAME]",
		Short:             "List routines with their next time, last result and overrides",
		Example:           "  remit routines\n  remit routines nightly --history",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: a.completeRoutines(),
		RunE: a.with(func(ctx context.Context, args []string) error {
			if history {
				return a.listChanges(ctx, args)
			}
			routines, err := a.client.Routines(ctx, client.RoutineFilter{Name: strings.Join(args, ""), Newest: !a.json})
			if err != nil {
				return err
			}
			now := time.Now()
			heading := []string{"NAME", "SCHEDULE", "NEXT", "LAST RESULT", "FAILURES", "OVERRIDES"}
			err = list(a, routines, "no routines; add one with `remit apply FILE`", heading,
				func(r client.Routine) []view.Span {
					return []view.Span{
						view.Text(r.Name), view.Text(scheduleOf(r.Routine)), nextOf(r, now), lastResult(r),
						view.S("%d", r.Failures),
						view.Text(view.Overrides(r.Overrides, now)).In(view.Warn),
					}
				})
			for _, r := range routines {
				if r.Problem != "" && !a.json {
					a.out.LineIn(view.Bad, "%s runs its last good version, because its file is invalid:",
						r.Name)
					a.out.Block("  ", view.Normal, r.Problem)
				}
			}
			if err == nil && len(args) == 0 {
				err = a.warnOfFiles(ctx)
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&history, "history", false, "list who changed the routine, and when")
	return cmd
}

// warnOfFiles names the files of routines folders that no stored routine has come from.
func (a *app) warnOfFiles(ctx context.Context) error {
	files, err := a.client.FileProblems(ctx)
	for _, file := range files {
		a.aside().LineIn(view.Bad, "%s is not applied:", file.Path)
		a.aside().Block("  ", view.Normal, file.Problem)
	}
	return err
}

func (a *app) listChanges(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return usagef("--history needs a routine's name")
	}
	changes, err := a.client.Changes(ctx, args[0])
	if err != nil {
		return err
	}
	return list(a, changes, "no changes are on record", []string{"WHEN", "WHO", "WHAT"},
		func(c client.Change) []view.Span {
			return []view.Span{view.Time(c.At), view.Text(c.Author), view.Text(c.What)}
		})
}

// lastResult says how a routine's last job ended or, while none has run to an end, where its newest stands.
func lastResult(r client.Routine) view.Span {
	last, at := view.State(r.LastState, ""), r.LastAt
	if r.Newest != nil {
		last, at = view.State(r.Newest.State, r.Newest.Reason), r.Newest.CreatedAt
	} else if r.LastState == "" {
		return view.S("-")
	}
	last.Text += " " + view.When(at)
	return last
}

func scheduleOf(r jobctx.Routine) string {
	switch {
	case r.Schedule != "":
		return strings.TrimSpace(r.Schedule + " " + r.Timezone)
	case !r.At.IsZero():
		return "once"
	}
	return "-"
}

func nextOf(r client.Routine, now time.Time) view.Span {
	switch {
	case r.Paused == resource.PausedFailing:
		return view.S("paused after %s", plain.Count(r.Failures, "failure")).In(view.Bad)
	case r.Paused != "":
		return view.Text(r.Paused).In(view.Warn)
	case routines.Overdue(r, now):
		return view.S("overdue since %s: is `remit serve` running?", view.When(r.NextAt)).In(view.Bad)
	}
	return view.Time(r.NextSlot)
}

// routineCommand returns a command whose one argument is a routine's name.
func (a *app) routineCommand(
	verb, short string, do func(ctx context.Context, name string) error,
) *cobra.Command {
	return &cobra.Command{
		Use: verb + " ROUTINE", Short: short, Example: "  remit " + verb + " nightly",
		Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeRoutines(),
		RunE: a.with(func(ctx context.Context, args []string) error { return do(ctx, args[0]) }),
	}
}

func (a *app) pauseCommand() *cobra.Command {
	return a.routineCommand("pause", "Stop a routine's schedule",
		func(ctx context.Context, name string) error {
			r, err := a.client.Pause(ctx, name)
			if err == nil {
				a.printRoutine("paused", r)
			}
			return err
		})
}

func (a *app) resumeCommand() *cobra.Command {
	return a.routineCommand("resume", "Start a routine's schedule again, without catching up",
		func(ctx context.Context, name string) error {
			r, err := a.client.Resume(ctx, name)
			if err == nil {
				a.printRoutine("resumed", r)
			}
			return err
		})
}

// A removal is the JSON for something that a command took away.
type removal struct {
	Name string `json:"name"`
	// Stopped counts the live jobs that were stopped with it.
	Stopped int `json:"stopped,omitzero"`
}

func (a *app) deleteCommand() *cobra.Command {
	return a.routineCommand("delete", "Remove a routine; its jobs stay on record",
		func(ctx context.Context, name string) error {
			stored, _ := a.client.Routine(ctx, name) // only for the warning
			if err := a.client.Delete(ctx, name); err != nil {
				return err
			}
			result(a, removal{Name: name}, "deleted %s", name)
			if stored.Folder != "" && stored.Paused != resource.Removed {
				a.warn(stored.File, []string{"remove this file too, or `serve` will load it again"})
			}
			return nil
		})
}

func (a *app) revokeCommand() *cobra.Command {
	short := "Pause a routine, drop its grants, stop its jobs and bar their retry"
	return a.routineCommand("revoke", short, func(ctx context.Context, name string) error {
		stopped, err := a.client.Revoke(ctx, name)
		if err == nil {
			result(a, removal{name, stopped}, "revoked %s and stopped %s", name, plain.Count(stopped, "live job"))
		}
		return err
	})
}
