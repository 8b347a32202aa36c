package tools

import (
	"time"

	"github.com/remit-run/remit/jobctx"
	witness "github.com/remit-run/remit/tools/internal/snapshot" // as in the released type of Intent.Pushes
)

// A Site is where a call would run.
type Site struct {
	// Workspace is a real path. A scratch folder may not exist yet.
	Workspace string
	// Env is the step's environment, and Secrets the names of those that the call is given.
	Env     jobctx.Vars
	Secrets []string
	Exec    jobctx.Exec
	// ByModel is set if a model chose the call.
	ByModel bool
}

// An Address is a host and port.
type Address struct {
	Host string
	Port int
}

// An Intent is what a call would do. The gate decides on it, and the tool must keep to it.
type Intent struct {
	// Requirement replaces the tool's, if set.
	Requirement jobctx.Requirement
	// Subjects are what patterns are matched against.
	Subjects []jobctx.Subject
	// Reads and Writes are real paths, which must fit every layer's scopes, as must Hosts.
	Reads, Writes []string
	Hosts         []Address
	// Shell lets the call use Call.Exec, with the step's environment and secrets.
	Shell bool
	// Repeatable is set for a call that only reads, whatever its tool's Recovery.
	Repeatable bool
	// Timeout, if set, bounds the call besides its step's and its job's timeouts.
	Timeout time.Duration
	// Calls are those that the tool must make in order to succeed. `check` reports one that would be denied.
	Calls []Request

	// Targets, if set, is called when a person is asked, and again before the approved call runs.
	Targets func() Targets
	// Diff, if set, shows that person the change that the call would make.
	Diff func() string
	// Pushes, if set, finds the call's git pushes, given the job's inputs. Only Remit's own tools can set it.
	Pushes func(inputs jobctx.Vars) []witness.Push
}

// Targets are what an approval is bound to, besides the workspace's repository.
type Targets struct {
	// Files are the real paths that the call names, and Dirs the folders that it works in.
	Files, Dirs []string
	// Words may name branches or tags.
	Words []string
}
