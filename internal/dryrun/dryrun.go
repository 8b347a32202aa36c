// Package dryrun decides a routine's calls as a worker would, and runs nothing.
package dryrun

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// A Store is the part of a database that a decision depends on.
type Store interface {
	routines.Reader
	execution.ToolLister
	Secrets(context.Context) ([]resource.Secret, error)
}

// noStore stands in where there is no database yet.
type noStore struct{}

func (noStore) Routines(context.Context, ...string) ([]resource.Routine, error) { return nil, nil }
func (noStore) Secrets(context.Context) ([]resource.Secret, error)              { return nil, nil }

func (noStore) BuiltTools(context.Context, int64) ([]resource.BuiltTool, error) { return nil, nil }

// A Checker decides calls under one policy.
type Checker struct {
	policy tools.Policy
	host   execution.Host
	store  Store
}

// New returns a checker. The store is nil if there is no database yet.
func New(policy tools.Policy, at resource.Location, store Store) (*Checker, error) {
	if store == nil {
		store = noStore{}
	}
	host, err := policy.Host(at)
	if err == nil {
		host.OfferBuilt(store)
	}
	return &Checker{policy, host, store}, err
}

// job returns the job that a routine would make now, with its stored overrides.
// A routine with only a name is the stored one.
func (c *Checker) job(ctx context.Context, r jobctx.Routine, inputs jobctx.Vars) (jobctx.Job, error) {
	stored, err := routines.Stored(ctx, c.store, r)
	if err == nil && len(r.Steps) == 0 {
		stored, err = routines.Find(ctx, c.store, r.Name)
	}
	if err != nil {
		return jobctx.Job{}, err
	}
	job, err := routines.NewJob(&stored.Routine, stored.Overrides, routines.Request{Inputs: inputs})
	job.ToolsVersion = execution.CurrentTools
	return job, err
}

// missing lists what a routine needs and this machine lacks. Another worker may have it.
func (c *Checker) missing(ctx context.Context, workspace string, secrets []string) (warnings []string) {
	if _, err := os.Stat(workspace); workspace != "" && err != nil {
		warnings = append(warnings, fmt.Sprintf("the workspace %s does not exist on this machine", workspace))
	}
	stored, _ := c.store.Secrets(ctx) // after an error, all count as missing
	for _, name := range distinct.Sorted(secrets) {
		isStored := slices.ContainsFunc(stored, func(s resource.Secret) bool { return s.Name == name })
		if !isStored && c.policy.Secrets[name] == "" {
			warnings = append(warnings,
				fmt.Sprintf("the secret %s is not set here; run `remit secret set %[1]s`", name))
		}
	}
	return warnings
}

// Explain decides one call, outside any step's limit.
func (c *Checker) Explain(ctx context.Context, req resource.ExplainRequest) (resource.ExplainedCall, error) {
	job, err := c.job(ctx, req.Routine, nil)
	if err == nil {
		job.Plan.Ancestors, err = c.ancestors(ctx, job.Routine, req.Parents)
	}
	if err != nil {
		return resource.ExplainedCall{}, err
	}
	var params json.RawMessage
	if req.Argument != nil {
		params = c.params(ctx, req.Tool, *req.Argument)
	}
	e := c.host.Explain(ctx, job, req.Tool, params, time.Now())
	return resource.ExplainedCall{Explanation: e, Overrides: job.Plan.Overrides}, nil
}

// ancestors returns what some routines would hand down to a job of another.
// Each has the limit of its first step that starts the next, if it has such a step.
func (c *Checker) ancestors(
	ctx context.Context, child string, parents []jobctx.Routine,
) (all []jobctx.Ancestor, _ error) {
	if len(parents) >= jobctx.MaxLevels {
		return nil, refusal.Invalidf("a job has at most %d ancestors", jobctx.MaxLevels-1)
	}
	for _, r := range parents {
		parent, err := c.job(ctx, r, nil)
		if err != nil {
			return nil, err
		}
		index := slices.IndexFunc(parent.Plan.AllSteps(), func(s jobctx.Step) bool {
			return template.RoutineRunBy(&s) == child
		})
		all, child = append(all, c.host.AsAncestor(parent, index)), parent.Routine
	}
	return all, nil
}

// params makes a call from a main parameter. Other required ones, which no rule looks at, are left empty.
func (c *Checker) params(ctx context.Context, tool jobctx.ToolName, argument string) json.RawMessage {
	if object := bytes.TrimSpace([]byte(argument)); bytes.HasPrefix(object, []byte("{")) && json.Valid(object) {
		return object
	}
	known := c.policy.Tools
	if c.policy.MoreTools != nil {
		known = slices.Concat(known, c.policy.MoreTools(ctx))
	}
	params := map[string]string{}
	if i := slices.IndexFunc(known, func(t tools.Tool) bool { return t.Info().Name == tool }); i >= 0 {
		for _, name := range known[i].Info().Schema.Required {
			params[name] = ""
		}
		params[cmp.Or(known[i].Info().Main, "input")] = argument
	}
	raw, _ := json.Marshal(params) // strings always encode
	return raw
}

// standIns gives a job's inputs, and a stand-in for any value that is known only at run time, which sets unknown.
func standIns(job jobctx.Job, unknown *bool) execution.Values {
	return func(ref template.Ref) (template.Value, error) {
		if value := job.Plan.Inputs[ref.Name]; ref.Kind == template.InputRef && value != "" {
			return value, nil
		}
		*unknown = true
		return nil, template.ErrUnknown
	}
}
