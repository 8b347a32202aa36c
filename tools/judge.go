package tools

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

// The rules that deny a call which is a mistake, whatever the layers allow.
const (
	unknownToolRule = "unknown tool"
	invalidCallRule = "invalid call"
)

// A Request is a call that a tool makes through its Gate.
type Request struct {
	Tool   jobctx.ToolName
	Params json.RawMessage
	// ByModel is set if a model chose the call. Said is what it wrote with it, for a person who is asked.
	ByModel bool
	Said    string
}

// A request is a call with its place in the job.
type request struct {
	Request
	bounds []bound
	step   *jobctx.Step // the step that it is, or is part of
	env    jobctx.Vars  // that step's, filled in
	// values is set for a step's own call, whose Params are a template.
	values execution.Values
	own    execution.StepCall
	// afterUntrustedInput is set if a model chose the call after the job read untrusted content.
	afterUntrustedInput bool
	// within is the position of the step's call that it is part of. It is empty for that call itself.
	within jobctx.Position
}

// A decision is the decision on a request, with all that went into it.
type decision struct {
	request
	verdict jobctx.Verdict
	tool    *Tool
	layers  []layer
	params  json.RawMessage // normalised, with secrets still as references
	summary string
	secrets []string
	// late is set if params refer to secrets.
	late   bool
	exec   jobctx.Exec
	intent Intent
	// offline, if set, says why the command has no network and no secrets.
	offline *jobctx.Verdict
	// badValue, if set, says why a template has no value. That fails the call, and is no denial.
	badValue error
}

// judge decides a request. Whatever goes wrong on the way denies it.
func (a *authority) judge(req request, masker *mask.Masker, now time.Time) (r *decision) {
	r = &decision{request: req, tool: a.tools.find(req.Tool)}
	r.layers = a.layers(now, append(slices.Clip(req.bounds), r.tool.ownBounds()...))
	defer func() {
		if p := recover(); p != nil {
			r.refuse("error", fmt.Sprintf("deciding it failed: %v", p))
		}
	}()
	if r.tool == nil {
		why := fmt.Sprintf("this worker has no tool named %q", req.Tool)
		if strings.HasPrefix(string(req.Tool), "mcp.") {
			why += ": its server is not in the policy, offers no such tool, or did not start, " +
				"which the worker's log then says"
		}
		if strings.HasPrefix(string(req.Tool), jobctx.BuiltPrefix) {
			why = fmt.Sprintf("there was no tool %q when the job was made; `remit tool add` stores one", req.Tool)
		}
		return r.refuse(unknownToolRule, why)
	}
	if r.tool.stepOnly && r.within != "" {
		return r.refuse(invalidCallRule, string(r.Tool)+" can only be a step of a routine")
	}
	if err := a.prepare(r); err != nil {
		if bad, ok := errors.AsType[*template.ValueError](err); ok {
			r.badValue = bad
		}
		return r.refuse(invalidCallRule, err.Error())
	}
	if r.ByModel && masker.HoldsJSON(r.params) {
		return r.refuse("secret in parameters", "its parameters hold the value of one of the worker's secrets; "+
			"a secret that is an ordinary word needs a less ordinary value")
	}
	r.verdict = r.decide(r.layers, r.intent.Subjects)
	if r.verdict.Action == jobctx.Deny {
		return r
	}
	if r.tool.asks && r.verdict.Action == jobctx.Allow {
		r.verdict.Action, r.verdict.Layer = jobctx.Ask, jobctx.JobLayer
		r.verdict.Rule, r.verdict.Reason = string(r.Tool), "a person is asked about every call of it"
	}
	r.goOffline()
	if miss := a.outside(r); miss != nil {
		miss.Requirement = r.verdict.Requirement
		if r.intent.Shell && miss.Remedy != "" && fspath.Within(sharedMemoryDir, miss.Subject) {
			miss.Remedy = sharedMemoryRemedy // the sandbox cannot grant a file that the command has yet to make
		}
		r.verdict = *miss
		return r
	}
	if r.intent.Shell {
		if err := a.checkVariables(r); err != nil {
			return r.refuse("environment", err.Error())
		}
	}
	return r
}

// placed puts the step's file and line before an error, if they are known.
func (r *decision) placed(err error) error {
	if r.step.Source == "" {
		return err
	}
	return fmt.Errorf("%s: %w", r.step.Source, err)
}

func (r *decision) refuse(rule, reason string) *decision {
	r.verdict = jobctx.Verdict{
		Action: jobctx.Deny, Layer: jobctx.WorkerLayer, Rule: rule, Requirement: jobctx.Always, Reason: reason,
	}
	return r
}

// prepare normalises the parameters, once, and asks the tool what it would do with them.
func (a *authority) prepare(r *decision) (err error) {
	if r.values != nil {
		r.secrets = slices.Clone(r.step.Secrets)
		r.env, err = fillEnv(r.own.Env, r.step.Env, r.values)
	}
	if err = errors.Join(err, r.normalise()); err != nil {
		return fmt.Errorf("invalid parameters: %w", err)
	}
	// The shell runs on the host if the job says so and no limit says otherwise.
	// A worker can refuse that, but not change it.
	r.exec = jobctx.ExecHost
	if slices.ContainsFunc(r.layers, func(l layer) bool {
		return l.Role() != jobctx.WorkerLayer && l.Scopes.Exec != jobctx.ExecHost
	}) {
		r.exec = jobctx.ExecSandbox
	}
	if r.tool.prepare != nil {
		site := Site{
			Workspace: a.workspace, Env: r.env, Secrets: slices.Concat(r.secrets, r.step.Secrets), Exec: r.exec,
			ByModel: r.ByModel,
		}
		if r.intent, err = r.tool.prepare(site, r.params); err != nil {
			return err
		}
	} else if r.tool.info.Main != "" && r.tool.requirement != jobctx.Never {
		r.intent.Subjects = []jobctx.Subject{{Text: r.summary, Source: r.summary}}
	}
	if r.intent.Shell {
		r.secrets = append(r.secrets, r.step.Secrets...)
	}
	slices.Sort(r.secrets)
	r.secrets = slices.Compact(r.secrets)
	r.intent.Requirement = cmp.Or(r.intent.Requirement, r.tool.requirement)
	return nil
}

// A normalForm is parameters without templates, and what they normalise to.
type normalForm struct {
	given, params json.RawMessage
	summary       string
}

// maxRemembered bounds the parameters that a tool keeps for its next call.
const maxRemembered = 4 << 10

func (r *decision) normalise() (err error) {
	var params object
	templated := r.values != nil && bytes.Contains(r.Params, []byte("${{"))
	switch last := r.tool.last.Load(); {
	case templated:
		params, err = r.tool.fill(r.Params, r.values, func(name string) string {
			r.secrets, r.late = append(r.secrets, name), true
			return template.Ref{Kind: template.SecretRef, Name: name}.String()
		})
	case last != nil && bytes.Equal(last.given, r.Params): // as for each job of a batch
		r.params, r.summary = last.params, last.summary
		return nil
	default:
		params, err = decode(r.Params)
	}
	if err == nil {
		r.params, err = r.tool.normalise(params)
	}
	r.summary, _ = params[r.tool.info.Main].(string)
	if err == nil && !templated && len(r.Params) <= maxRemembered {
		r.tool.last.Store(&normalForm{bytes.Clone(r.Params), r.params, r.summary})
	}
	return err
}

func (r *decision) decide(layers []layer, subjects []jobctx.Subject) jobctx.Verdict {
	return jobctx.Decide(plainLayers(layers), jobctx.Call{
		Tool: r.Tool, Requirement: r.intent.Requirement, Subjects: subjects, Swayed: r.afterUntrustedInput,
		Params: r.params,
	})
}

func plainLayers(layers []layer) []jobctx.Layer {
	plain := make([]jobctx.Layer, len(layers))
	for i := range layers {
		plain[i] = layers[i].Layer
	}
	return plain
}

// grantable reports whether a standing grant could answer the call's ask: not a worker's, an override's
// or an ancestor's, and not one that is the step's whole purpose.
func (r *decision) grantable() bool {
	if r.tool.asks {
		return false
	}
	firm := slices.DeleteFunc(slices.Clone(r.layers), func(l layer) bool {
		return l.Name != jobctx.WorkerLayer && l.Name != jobctx.OverrideLayer && l.Name != jobctx.ParentLayer
	})
	return r.decide(firm, r.intent.Subjects).Action == jobctx.Allow
}

// denial puts a denial into one sentence.
func denial(tool jobctx.ToolName, v jobctx.Verdict) error {
	what := clipped(string(tool), maxSummary) // a model can invent any name
	if v.Subject != "" {
		what = fmt.Sprintf("%s (%s)", what, v.Subject)
	}
	text := fmt.Sprintf("the %s layer denied %s by the rule %q: %s", v.Layer, what, v.Rule, v.Reason)
	editable := []jobctx.LayerName{jobctx.JobLayer, jobctx.WorkerLayer, jobctx.StepLayer, jobctx.ParentLayer}
	if v.Remedy != "" && slices.Contains(editable, v.Layer) {
		text += "; to permit it, add to that layer: " + v.Remedy
		if v.MoreRemedies != "" {
			text += ", and also " + strings.ReplaceAll(v.MoreRemedies, "\n", " and ")
		}
	}
	return &Failure{jobctx.ReasonDenied, errors.New(text)}
}
