package resource

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

// ManifestFile is the name of a built tool's manifest among its files.
const ManifestFile = "remit-tool.yaml"

// A Manifest says what a built tool does, and how it is run.
type Manifest struct {
	Description string `json:"description"`
	// Command is shell text. It gets the parameters as JSON on stdin, and its stdout is the result.
	Command string `json:"command"`
	// Parameters is the JSON Schema of an object.
	Parameters json.RawMessage `json:"parameters"`
	// Example holds parameters with which the tool can be tried.
	Example json.RawMessage `json:"example,omitzero"`
	// Approval, if set, is a further limit on each call.
	Approval *jobctx.Context `json:"approval,omitzero"`
}

// A BuiltTool is one version of a stored tool.
type BuiltTool struct {
	// Name is without "built.".
	Name string `json:"name"`
	// Version counts the changes to all tools, up to the one that added it.
	Version int64 `json:"version"`
	Manifest
	// Digest covers the manifest and the files.
	Digest string `json:"digest"`
	// Job is the one that built or registered it, if any.
	Job     jobctx.JobID `json:"job,omitzero"`
	AddedBy string       `json:"added_by"`
	AddedAt time.Time    `json:"added_at"`
}

// ToolName returns the name that rules and steps use.
func (t *BuiltTool) ToolName() jobctx.ToolName { return jobctx.ToolName(jobctx.BuiltPrefix + t.Name) }

// DigestWith returns the digest of the manifest and an archive of files.
func (m *Manifest) DigestWith(archive []byte) string {
	h := sha256.New()
	_ = json.NewEncoder(h).Encode(m) // it has been read from JSON
	_, _ = h.Write(archive)          // a hash takes every write
	return hex.EncodeToString(h.Sum(nil))
}

// A ToolRequest stores a tool, from a build's artifact or from an archive in the same form.
type ToolRequest struct {
	Job     jobctx.JobID `json:"job,omitzero"`
	Archive []byte       `json:"archive,omitzero"`
	// Replace makes it a new version of a tool that has the name already.
	Replace bool `json:"replace,omitzero"`
}

var toolName = regexp.MustCompile(`^[A-Za-z0-9][\w-]{0,47}$`)

// BuiltName checks a built tool's name, and returns it without "built.".
func BuiltName(name string) (string, error) {
	name = strings.TrimPrefix(name, jobctx.BuiltPrefix)
	if !toolName.MatchString(name) {
		return "", refusal.Invalidf("%.80q cannot name a tool: use up to 48 ASCII letters, digits, _ and -", name)
	}
	return name, nil
}

// ToolTaken returns the refusal of a name that a tool has already.
func ToolTaken(name string) error {
	return refusal.Conflictf("there is a tool built.%s already; choose another name, or give --replace", name)
}
