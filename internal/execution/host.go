// Package execution is the seam between a running job and the process that runs it. Package tools implements
// Host and Session, which a worker calls. The worker supplies a Claim: the job, with its journal, lease and secrets.
// Neither side sees the other's insides, so a program that only defines tools links no database.
package execution

import (
	"context"
	"encoding/json"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// A Host applies a worker's policy on one machine. It is safe for concurrent use.
type Host interface {
	// Start records a job_start and returns the job's session.
	Start(ctx context.Context, claim Claim) (Session, error)
	// Explain decides a call as if a job made it, outside any step's limit. The parameters are not a template.
	Explain(
		ctx context.Context, job jobctx.Job, tool jobctx.ToolName, params json.RawMessage, now time.Time,
	) resource.Explanation
	// ExplainStep decides the step of a job at an index.
	ExplainStep(ctx context.Context, job jobctx.Job, index int, values Values, now time.Time) resource.Explanation
	// AsAncestor returns what a job hands down to a child that it starts in the step at an index, or in none (-1).
	AsAncestor(job jobctx.Job, index int) jobctx.Ancestor
	// Redecide decides a recorded call as if a job made it now.
	Redecide(ctx context.Context, job jobctx.Job, call RecordedCall, now time.Time) jobctx.Verdict
	// OfferBuilt gives jobs the built tools of a store. It is called before any other method.
	OfferBuilt(ToolLister)
	// Protect keeps calls that start from now on out of some routines folders, besides the policy's own.
	// It returns those that a step under way could still write to.
	Protect(folders []string) (exposed []string)
	// Probe tries the sandbox. It returns the mechanism that commands get here
	// ("namespaces", "landlock" or "none") and what each trial showed.
	Probe() (mechanism string, findings []resource.Finding)
}
