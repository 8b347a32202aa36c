// Package tools defines tools and the gate that is the only way to run one.
//
// A Tool has no method that runs it. A worker that holds the lease of a
// job runs that job's steps; a tool that calls tools is handed a Gate
// that is narrower than its own, and can make no other. Every call is decided,
// then journalled, then run.
package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/remit-run/remit/jobctx"
)

// Timeouts of a Definition.
const (
	defaultTimeout = 30 * time.Second
	// JobTimeout leaves a call bounded by its step's and its job's timeouts alone.
	JobTimeout time.Duration = -1
)

// A Recovery says what becomes of a call that was under way when its worker died.
type Recovery int

// The recoveries.
const (
	// Fails counts the call as a failed attempt, since its effect is unknown.
	Fails Recovery = iota
	// Repeats runs it again. It suits calls with no effect.
	Repeats
	// Resumes runs it again with its memos and its sub-calls' results replayed.
	Resumes
)

// A Definition describes a tool whose parameters decode into P.
type Definition[P any] struct {
	Name        jobctx.ToolName
	Description string
	// Schema is that of the parameters, an object. Nil means the schema of P.
	Schema *jsonschema.Schema
	// Main names the text parameter that stands for a call in displays. Rules' patterns match
	// it too, unless the tool has Prepare, which then says what they match, or needs no approval.
	Main string
	// Requirement is the least that a call has. The zero value is jobctx.Always.
	Requirement jobctx.Requirement
	// Timeout bounds a call unless its step sets one. Zero means 30 seconds.
	Timeout  time.Duration
	Recovery Recovery
	// Untrusted marks a job for good once it has read a result of this tool.
	Untrusted bool
	// SecretParam names the one parameter in which a routine may write ${{ secrets.X }}.
	SecretParam string

	// SubTools is a limit on what the tool may call in turn. Nil means nothing at all.
	// If it lists a tool or has an allow, the rest are denied; otherwise its denies and asks alone narrow the job's.
	// After an ask the tool is run again from its start, so it must make the same
	// calls when given the same results; Call.Once records whatever else it depends on.
	SubTools *jobctx.Context
	// Layer names that limit in verdicts. Empty means the tool's name.
	Layer jobctx.LayerName

	// Check, if set, reports before a job's first step what would keep a step from
	// working. Its parameters still hold their templates.
	Check func(jobctx.Work, P) error
	// Needs, if set, names the programs that a step will run by Call.RunProgram. They are checked with Check.
	Needs func(P) []Program
	// Prepare, if set, says what a call would do. It must have no effect. An error denies the call.
	Prepare func(Site, P) (Intent, error)
	// Run makes the call. If it returns no text, the result is what it wrote to
	// the Call. It must return soon after ctx ends.
	Run func(context.Context, *Call, P) (string, error)
}

// An Info describes a tool to a person or a model.
type Info struct {
	Name        jobctx.ToolName    `json:"name"`
	Description string             `json:"description"`
	Schema      *jsonschema.Schema `json:"schema"`
	Main        string             `json:"main,omitzero"`
}

// A Tool is something that a job can call. The zero value is no tool.
type Tool struct {
	info        Info
	schema      *jsonschema.Resolved
	requirement jobctx.Requirement
	timeout     time.Duration
	recovery    Recovery
	untrusted   bool
	secretParam string
	subTools    *jobctx.Context
	layer       jobctx.LayerName
	last        *atomic.Pointer[normalForm]
	traits

	check   func(jobctx.Work, json.RawMessage) error
	needs   func(json.RawMessage) []Program
	prepare func(Site, json.RawMessage) (Intent, error)
	run     func(context.Context, *Call, json.RawMessage) (string, error)
}

// New makes a tool.
func New[P any](d Definition[P]) (Tool, error) {
	if d.Name == "" || strings.ContainsAny(string(d.Name), "*() \t\n") || d.Run == nil {
		return Tool{}, fmt.Errorf("define tool %q: it needs Run, and a name without spaces, stars or brackets", d.Name)
	}
	var err error
	if d.Schema == nil {
		d.Schema, err = jsonschema.For[P](nil)
	}
	t := Tool{
		info:        Info{d.Name, d.Description, d.Schema, d.Main},
		requirement: cmp.Or(d.Requirement, jobctx.Always), timeout: cmp.Or(d.Timeout, defaultTimeout),
		recovery: d.Recovery, untrusted: d.Untrusted, secretParam: d.SecretParam,
		last: new(atomic.Pointer[normalForm]), subTools: d.SubTools, layer: cmp.Or(d.Layer, jobctx.LayerName(d.Name)),
	}
	if c := d.SubTools; c != nil && c.Autonomy == "" && slices.ContainsFunc(c.Rules, func(r jobctx.Rule) bool {
		return r.Action == jobctx.Allow
	}) {
		t.subTools = new(*c)
		t.subTools.Autonomy = jobctx.Strict // as a limit it would start from allowing everything
	}
	if err == nil {
		t.schema, err = d.Schema.Resolve(nil)
	}
	if err = errors.Join(err, d.SubTools.Validate()); err != nil {
		return Tool{}, fmt.Errorf("define tool %q: %w", d.Name, err)
	}
	t.run = func(ctx context.Context, c *Call, raw json.RawMessage) (string, error) {
		var params P
		if err := json.Unmarshal(raw, &params); err != nil {
			return "", err
		}
		return d.Run(ctx, c, params)
	}
	if d.Prepare != nil {
		t.prepare = func(site Site, raw json.RawMessage) (Intent, error) {
			var params P
			if err := json.Unmarshal(raw, &params); err != nil {
				return Intent{}, err
			}
			return d.Prepare(site, params)
		}
	}
	if d.Check != nil {
		t.check = func(work jobctx.Work, raw json.RawMessage) error {
			var params P
			_ = json.Unmarshal(raw, &params) // a template may stand where a number will; the gate validates later
			return d.Check(work, params)
		}
	}
	if d.Needs != nil {
		t.needs = func(raw json.RawMessage) []Program {
			var params P
			_ = json.Unmarshal(raw, &params) // as for Check
			return d.Needs(params)
		}
	}
	return t, nil
}

// Info describes the tool.
func (t Tool) Info() Info { return t.info }

// A Failure is an error of a tool's that ends its call with a reason other than tool_error.
type Failure struct {
	Reason jobctx.Reason
	Err    error
}

func (f *Failure) Error() string { return f.Err.Error() }

// Unwrap returns the cause.
func (f *Failure) Unwrap() error { return f.Err }

// A Result is how a call ended.
type Result struct {
	// Output is at most 50 KiB, with the head and the tail of more.
	Output string
	// Reason is empty if the call succeeded. Error then says what went wrong.
	Reason jobctx.Reason
	Error  string
	// Slip is set for a call that was denied because it names no tool, or is not valid. It says what was wrong.
	Slip string
}

// Refused reports whether a layer or a person denied the call.
func (r Result) Refused() bool {
	return r.Reason == jobctx.ReasonDenied || r.Reason == jobctx.ReasonApprovalDenied
}

// final reports whether the call's failure ends its job, whatever retries and may_fail say.
func (r Result) final() bool {
	return r.Refused() || r.Reason == jobctx.ReasonBudget || r.Reason == jobctx.ReasonApprovalExpired
}
