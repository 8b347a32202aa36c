package main

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/dryrun"
	"github.com/remit-run/remit/internal/lint"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
)

func (a *app) checkCommand() *cobra.Command {
	var policyPath string
	var inputs []string
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Validate routines, and say what each step may touch and which would ask or be denied",
		Long: "Validate routines, and say what each step may touch and which would ask or be denied. Nothing runs.\n" +
			"The exit status is 2 for an invalid file, 3 if a step is sure to be denied, " +
			"and 1 if one lacks a model or its key.",
		Example: "  remit check nightly.yaml --policy policy.yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && policyPath == "" {
				return usagef("name a routine's file or folder, or a --policy, to check")
			}
			values, err := a.pairs("--input", inputs)
			if err != nil {
				return err
			}
			given, err := a.loadRoutines(args, policyPath)
			if err != nil {
				return err
			}
			checker, p, err := a.newChecker(cmd.Context(), policyPath)
			if err != nil {
				return err
			}
			defer p.close()
			a.warnOfPolicy(p)
			if len(args) == 0 && !a.json {
				a.out.Linef("%s is valid", policyPath)
			}
			worst, linked := statusDone, linkedAmong(given)
			for _, r := range given {
				req := client.CheckRequest{Routine: r, Inputs: values}
				if len(routines.Links(&r)) > 0 {
					req.Beside = linked
				}
				found, err := a.check(cmd.Context(), checker, req)
				if err != nil {
					return err
				}
				worst = max(worst, found)
			}
			if worst == statusDone {
				return nil
			}
			return worst
		},
	}
	policyFlag(cmd, &policyPath)
	inputFlag(cmd, &inputs)
	return cmd
}

// A checker decides calls without running them: the client or, where there is no database yet, a dry run alone.
type checker interface {
	Check(context.Context, client.CheckRequest) (client.Check, error)
	Explain(context.Context, client.ExplainRequest) (client.ExplainedCall, error)
}

// newChecker returns a checker and the policy that it decides under, which the caller closes.
func (a *app) newChecker(ctx context.Context, policyPath string) (_ checker, p policy, err error) {
	if a.server != "" {
		if policyPath != "" {
			return nil, p, usagef(
				"a server decides under its own policy; leave out --policy, or give --server= to use yours")
		}
		err := a.connect(ctx)
		return a.client, policy{close: func() {}}, err
	}
	dir, err := a.dataDir()
	if err != nil {
		return nil, p, err
	}
	if p, err = a.loadPolicy(policyPath); err != nil {
		return nil, p, err
	}
	if !a.installed() {
		alone, err := dryrun.New(p.Policy, resource.Location{Data: dir, Private: []string{dir}}, nil)
		return alone, p, err
	}
	a.policy.Store(&p.Policy)
	err = a.connect(ctx)
	return a.client, p, err
}

func (a *app) check(ctx context.Context, c checker, req client.CheckRequest) (worst status, err error) {
	r := req.Routine
	check, err := c.Check(ctx, req)
	if err != nil {
		return worst, err
	}
	if !a.json {
		a.out.Line(view.Text(r.Name).In(view.Strong), view.S("  %s", r.File).In(view.Faint))
		times, _ := routines.Upcoming(r, time.Now(), 3) // loading has checked the schedule
		for _, at := range times {
			a.out.Field("runs at", view.Text(at.Format(fireFormat)))
		}
		a.out.Field("runs after", view.Text(r.After))
		a.out.Field("lock", view.Text(r.Lock))
		a.out.Field("overrides", view.Text(view.Overrides(check.Overrides, time.Now())).In(view.Warn))
	}
	for _, step := range check.Steps {
		if step.Problem != "" {
			worst = max(worst, statusFailed)
		}
		if step.Action == jobctx.Deny && !step.Depends {
			worst = statusDenied
		}
		a.checked(step, r)
	}
	a.warn(r.File, slices.Concat(lint.Routine(r), check.Warnings))
	for _, fault := range check.Faults {
		a.err.Linef("remit: %s", fault)
		worst = max(worst, statusUsage)
	}
	return worst, nil
}

// linkedAmong returns those of some routines that start or follow another, or that one of them names so.
func linkedAmong(given []jobctx.Routine) []jobctx.Routine {
	linked := map[string]bool{}
	for i := range given {
		for _, link := range routines.Links(&given[i]) {
			linked[link.From], linked[link.To] = true, true
		}
	}
	return slices.DeleteFunc(slices.Clone(given), func(r jobctx.Routine) bool { return !linked[r.Name] })
}

func (a *app) checked(step resource.CheckedStep, r jobctx.Routine) {
	if printedJSON(a, step) {
		return
	}
	margin, number, notes := strings.Repeat("    ", len(step.Callers)), strconv.Itoa(step.Step), ""
	if len(step.Callers) > 0 {
		number, r = step.Routine+" "+number, jobctx.Routine{File: step.File}
		if !step.Scratch {
			r.Workspace = step.Workspace
		}
	}
	if step.ForEach {
		notes += ", for each item"
	}
	if step.Finally {
		notes += ", in finally"
	}
	a.out.Line(view.S("%s[%s] %s", margin, number, strings.TrimPrefix(step.ID+": ", ": ")).In(view.Strong),
		view.Text(view.Title(step.Tool, step.Summary)), view.Text(notes).In(view.Faint))
	margin += "    "
	if step.Depends {
		a.out.LineIn(view.Warn, "%sdecided at run time, when its parameters are known", margin)
	} else {
		a.explanation(margin, step.Explanation, r, step.Step)
	}
	if step.Problem != "" {
		a.out.LineIn(view.Bad, "%scannot run: %s", margin, step.Problem)
	}
}
