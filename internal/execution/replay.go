package execution

import (
	"encoding/json"

	"github.com/remit-run/remit/jobctx"
)

// A RecordedCall is a call that a job once made, to be decided again.
type RecordedCall struct {
	// Step is the one that it was or was part of, and Index that step's place.
	Step  *jobctx.Step
	Index int
	// Values fills in the step's env.
	Values Values
	// Callers are the tools that made it, outermost first. A step's own call has none.
	Callers []jobctx.ToolName
	Tool    jobctx.ToolName
	// Params hold no template, but for references to secrets.
	Params json.RawMessage
	// AfterUntrustedInput is set if a model chose it once the job had read content from outside.
	AfterUntrustedInput bool
	// Reached lists the hosts that it went on to reach, as entries of a network scope.
	Reached []string
	// Sockets lists the unix sockets that it connected to.
	Sockets []string
}
