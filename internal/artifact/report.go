package artifact

import (
	"fmt"

	"github.com/remit-run/remit/jobctx"
)

// ReportFile is the name of the report among an artifact's files.
const ReportFile = "remit-report.json"

// A Report says how a build went and what its artifact holds.
type Report struct {
	// Verified is set if Remit ran the check and it passed. Otherwise Reason says why the build ended.
	Verified bool          `json:"verified"`
	Reason   jobctx.Reason `json:"reason,omitzero"`
	Language string        `json:"language,omitzero"`
	Model    string        `json:"model"`
	// Summary is the model's own account, which nobody has checked.
	Summary string       `json:"summary,omitzero"`
	Checks  []Check      `json:"checks,omitzero"`
	Files   []File       `json:"files,omitzero"`
	LeftOut []Omission   `json:"left_out,omitzero"`
	Usage   jobctx.Usage `json:"usage"`
	// Changes are the files that differ from what the build found, and Diff is their unified diff.
	Changes []Change `json:"changes,omitzero"`
	Diff    string   `json:"diff,omitzero"`
}

// A ChangeKind says what a build did to a file.
type ChangeKind string

// The kinds of change.
const (
	Added    ChangeKind = "added"
	Modified ChangeKind = "modified"
	Removed  ChangeKind = "removed"
)

// A Change is a file that a build added, modified or removed.
type Change struct {
	Path string     `json:"path"`
	Kind ChangeKind `json:"kind"`
}

// A Check is one command that Remit ran on the project. It has no command if there was nothing to run.
type Check struct {
	Command string `json:"command,omitzero"`
	Passed  bool   `json:"passed"`
	Problem string `json:"problem,omitzero"`
}

// A File is one in an artifact.
type File struct {
	Path string `json:"path"`
	Size int64  `json:"size"`
	// Change is empty for a file that is as the build found it.
	Change ChangeKind `json:"change,omitzero"`
}

// An Omission is something in the workspace that is not in the artifact.
type Omission struct {
	Path string `json:"path"`
	Why  string `json:"why"`
}

// Line sums the report up.
func (r Report) Line() string {
	verdict := "the check passed"
	if !r.Verified {
		verdict = fmt.Sprintf("the check did not pass (%s)", r.Reason)
	}
	u := r.Usage
	return fmt.Sprintf("%s; files: %d, turns: %d, tokens: %d in, %d out, %d cached",
		verdict, len(r.Files), u.Turns, u.Input, u.Output, u.Cached)
}
