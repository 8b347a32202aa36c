package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/cmd/remit/internal/lint"
	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

// A checkedStep is the JSON of one step of check.
type checkedStep struct {
	Routine string `json:"routine"`
	Step    int    `json:"step"`
	ID      string `json:"id,omitzero"`
	resource.Explanation
	// Depends is set if the verdict may turn on a value that is known only at run time.
	Depends bool `json:"depends,omitzero"`
}

func (a *app) checkCommand() *cobra.Command {
	var policyPath string
	var inputs []string
	cmd := &cobra.Command{
		Use:   "check FILE...",
		Short: "Validate routines, and say what each step may touch and which would ask or be denied",
		Long: "Validate routines, and say what each step may touch and which would ask or be denied. Nothing runs.\n" +
			"The exit status is 2 for an invalid file, 3 if a step is sure to be denied, and 1 if one lacks a model or its key.",
		Example: "  remit check nightly.yaml --policy policy.yaml",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && policyPath == "" {
				return usagef("name a routine's file or folder, or a --policy, to check")
			}
			values, err := pairs("--input", inputs)
			if err != nil {
				return err
			}
			routines, err := a.loadRoutines(args, policyPath)
			if err != nil {
				return err
			}
			t, err := a.newTrial(cmd.Context(), policyPath)
			if err != nil {
				return err
			}
			defer t.policy.close()
			a.warnOfPolicy(t.policy)
			if len(args) == 0 && !a.json {
				a.out.Linef("%s is valid", policyPath)
			}
			worst := statusDone
			for _, r := range routines {
				found, err := a.check(cmd.Context(), t, r, values)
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

func (a *app) check(ctx context.Context, t trial, r jobctx.Routine, inputs jobctx.Vars) (worst status, err error) {
	job, err := t.job(ctx, r, inputs)
	if err != nil {
		return worst, err
	}
	now := time.Now()
	if !a.json {
		a.out.Line(view.S("%s", r.Name).In(view.Strong), view.S("  %s", r.File).In(view.Faint))
		times, _ := routines.Upcoming(r, now, 3) // loading has checked the schedule
		for _, at := range times {
			a.out.Field("runs at", view.S("%s", at.Format(fireFormat)))
		}
		a.out.Field("overrides", view.S("%s", view.Overrides(job.Plan.Overrides, now)).In(view.Warn))
	}
	var secrets []string
	for i := range r.Steps {
		step := checkStep(ctx, t, job, i, now)
		secrets = append(secrets, step.Scopes.Secrets...)
		if step.Problem != "" {
			worst = max(worst, statusFailed)
		}
		if step.Action == jobctx.Deny && !step.Depends {
			worst = statusDenied
		}
		a.checked(step, job)
	}
	a.warn(r.File, slices.Concat(lint.Routine(r), t.missing(ctx, r, secrets)))
	return worst, nil
}

func checkStep(ctx context.Context, t trial, job jobctx.Job, index int, now time.Time) checkedStep {
	unknown := false
	e := t.ExplainStep(ctx, job, index, func(ref template.Ref) (string, error) {
		if value := job.Plan.Inputs[ref.Name]; ref.Kind == template.InputRef && value != "" {
			return value, nil
		}
		unknown = true
		return "{" + ref.Name + "}", nil
	}, now)
	// Only the main parameter is matched or scoped, and shell text holds no templates.
	depends := unknown && slices.Contains(e.Tools, e.Tool) && e.Tool != "shell" &&
		(strings.Contains(e.Summary, "{") || e.Rule == "invalid call") && e.Requirement != jobctx.Never
	return checkedStep{job.Routine, index + 1, job.Plan.Steps[index].ID, e, depends}
}

func (a *app) checked(step checkedStep, job jobctx.Job) {
	if a.json {
		view.JSON(a.out, step)
		return
	}
	a.out.Line(view.S("[%d] %s", step.Step, strings.TrimPrefix(step.ID+": ", ": ")).In(view.Strong), view.S("%s", view.Title(step.Tool, step.Summary)))
	if step.Depends {
		a.out.Line(view.S("    decided at run time, when its parameters are known").In(view.Warn))
	} else {
		a.explanation("    ", step.Explanation, job)
	}
	if step.Problem != "" {
		a.out.Line(view.S("    cannot run: %s", step.Problem).In(view.Bad))
	}
}

// missing lists what a routine needs and this machine lacks. Another worker may have it.
func (t trial) missing(ctx context.Context, r jobctx.Routine, secrets []string) (warnings []string) {
	if _, err := os.Stat(r.Workspace); r.Workspace != "" && err != nil {
		warnings = append(warnings, fmt.Sprintf("the workspace %s does not exist on this machine", r.Workspace))
	}
	var stored []resource.Secret
	if t.store != nil {
		stored, _ = t.store.Secrets(ctx) // then all count as missing
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(secrets))) {
		if t.policy.Secrets[name] == "" && !slices.ContainsFunc(stored, func(s resource.Secret) bool { return s.Name == name }) {
			warnings = append(warnings, fmt.Sprintf("the secret %s is not set here; run `remit secret set %[1]s`", name))
		}
	}
	return warnings
}
