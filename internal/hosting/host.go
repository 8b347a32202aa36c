// Package hosting is what the worker and the commands see of the gate. Package
// tools implements it, so that programs which define tools see none of it.
package hosting

import (
	"context"
	"encoding/json"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// A Host applies a worker's policy on one machine. It is safe for concurrent use.
type Host interface {
	// Start records a job_start and returns the job's session.
	Start(ctx context.Context, claim Claim) (Session, error)
	// Explain decides a call as if a job made it, outside any step's limit. The parameters are not a template.
	Explain(ctx context.Context, job jobctx.Job, tool jobctx.ToolName, params json.RawMessage, now time.Time) Explanation
	// ExplainStep decides the step of a job at an index.
	ExplainStep(ctx context.Context, job jobctx.Job, index int, values Values, now time.Time) Explanation
	// Protect keeps calls that start from now on out of some routines folders, besides the policy's own.
	// It returns those that a step under way could still write to.
	Protect(folders []string) (exposed []string)
	// Probe tries the sandbox. It returns the mechanism that commands get here
	// ("namespaces", "landlock" or "none") and what each trial showed.
	Probe() (mechanism string, findings []Finding)
}

// An Explanation is the decision on a call that does not run.
type Explanation struct {
	jobctx.Verdict
	Tool jobctx.ToolName `json:"tool"`
	// Summary is the call's main parameter.
	Summary string `json:"summary,omitzero"`
	// Workspace is the real path of the job's.
	Workspace string `json:"workspace"`
	// Scopes are what the call may touch, if it touches anything.
	Scopes jobctx.Scopes `json:"scopes,omitzero"`
	// Tools are those of which some call could be allowed in its place.
	Tools []jobctx.ToolName `json:"tools"`
	// Problem says what would keep the call from working, such as a missing key.
	Problem string `json:"problem,omitzero"`
}

// A Finding is the outcome of one trial of what this machine can enforce.
type Finding struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	Remedy string `json:"remedy,omitzero"`
}
