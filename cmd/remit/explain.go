package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// A trial is a host that decides calls without running them.
type trial struct {
	execution.Host
	policy policy
	store  *storage.Store // nil if there is none yet
}

func (a *app) newTrial(ctx context.Context, policyPath string) (t trial, err error) {
	if t.policy, err = a.loadPolicy(policyPath); err != nil {
		return t, err
	}
	defer func() {
		if err != nil {
			t.policy.close()
		}
	}()
	if t.store, err = a.peek(ctx); err != nil {
		return t, err
	}
	var site resource.Location
	if t.store != nil {
		var folders []storage.Folder
		folders, err = t.store.Folders(ctx)
		site, t.policy.RoutineFolders = t.store.Location(), storage.LocalFolders(folders)
	} else {
		site.Data, err = a.dataDir()
		site.Private = []string{site.Data}
	}
	if err == nil {
		t.Host, err = t.policy.Host(site)
	}
	return t, err
}

// job returns the job that a routine would make now, with its stored overrides.
func (t trial) job(ctx context.Context, r jobctx.Routine, inputs jobctx.Vars) (_ jobctx.Job, err error) {
	var stored resource.Routine
	if t.store != nil {
		if stored, err = routines.Stored(ctx, t.store, r); err != nil {
			return jobctx.Job{}, err
		}
	}
	return routines.NewJob(&r, stored.Overrides, routines.Request{Inputs: inputs})
}

// An explained call is the JSON of explain.
type explained struct {
	resource.Explanation
	Overrides jobctx.Overrides `json:"overrides,omitzero"`
}

func (a *app) explainCommand() *cobra.Command {
	var policyPath string
	cmd := &cobra.Command{
		Use:   "explain FILE TOOL [ARG]",
		Short: "Decide one call of a routine without running it",
		Long: "Decide one call of a routine without running it. FILE may also be a stored routine's name.\n" +
			"ARG is a JSON object of parameters, or the tool's main parameter.",
		Example: "  remit explain nightly.yaml shell 'git push --force'\n  remit explain nightly.yaml http '{\"url\": \"https://example.com\", \"method\": \"POST\"}'",
		Args:    cobra.RangeArgs(2, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			t, err := a.newTrial(ctx, policyPath)
			if err != nil {
				return err
			}
			defer t.policy.close()
			job, err := a.explainedJob(ctx, t, args[0])
			if err != nil {
				return err
			}
			tool, now := jobctx.ToolName(args[1]), time.Now()
			e := t.Explain(ctx, job, tool, explainParams(t.policy.describe(ctx), tool, args[2:]), now)
			if a.json {
				view.JSON(a.out, explained{e, job.Plan.Overrides})
				return nil
			}
			a.out.Line(view.S("%s: %s", e.Action, view.Title(tool, e.Summary)).In(view.Strong))
			a.explanation("  ", e, job)
			if text := view.Overrides(job.Plan.Overrides, now); text != "" {
				a.out.Line(view.S("  overrides: %s", text).In(view.Warn))
			}
			return nil
		},
	}
	policyFlag(cmd, &policyPath)
	return cmd
}

func (a *app) explainedJob(ctx context.Context, t trial, path string) (jobctx.Job, error) {
	if info, err := os.Stat(path); (err != nil || info.IsDir()) && t.store != nil {
		if stored, err := t.store.Routine(ctx, path); err == nil {
			return routines.NewJob(&stored.Routine, stored.Overrides, routines.Request{})
		}
	}
	routine, err := a.loadRoutine(path)
	if err != nil {
		return jobctx.Job{}, err
	}
	return t.job(ctx, routine, nil)
}

// explainParams makes a call from a main parameter. Other required ones, which no rule looks at, are left empty.
func explainParams(known []tools.Info, tool jobctx.ToolName, args []string) json.RawMessage {
	if len(args) == 0 {
		return nil
	}
	if arg := bytes.TrimSpace([]byte(args[0])); bytes.HasPrefix(arg, []byte("{")) && json.Valid(arg) {
		return arg
	}
	params := map[string]string{}
	if i := slices.IndexFunc(known, func(info tools.Info) bool { return info.Name == tool }); i >= 0 {
		for _, name := range known[i].Schema.Required {
			params[name] = ""
		}
		params[cmp.Or(known[i].Main, "input")] = args[0]
	}
	raw, _ := json.Marshal(params) // strings always encode
	return raw
}

func (a *app) explanation(margin string, e resource.Explanation, job jobctx.Job) {
	if e.Action == jobctx.Deny {
		a.out.Refusal(margin, e.Verdict, e.Tools, job.Plan.File)
		return
	}
	a.out.Verdict(margin, e.Verdict)
	if job.Plan.Workspace == "" {
		for _, paths := range [][]string{e.Scopes.Read, e.Scopes.Write} {
			for i, path := range paths {
				if fspath.Within(e.Workspace, path) {
					paths[i] = "(scratch)" + path[len(e.Workspace):]
				}
			}
		}
	}
	a.out.Scopes(margin, e.Scopes)
}
