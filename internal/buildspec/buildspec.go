// Package buildspec is what the build_software tool and the command that calls it agree on:
// the tool's name, its parameters, the languages that it can check, and the tools that it uses.
package buildspec

import (
	"errors"
	"fmt"
	"strings"

	"github.com/remit-run/remit/jobctx"
)

// Tool is the tool's name.
const Tool jobctx.ToolName = "build_software"

// Scope returns the tools that a build may call, besides those that need no approval.
// It only narrows: the job and the worker must allow each call too. It leaves out
// http on purpose; package managers use the shell's network scope.
func Scope() []jobctx.ToolName {
	return []jobctx.ToolName{"shell", "read_file", "write_file", "list_dir", "apply_patch", "search"}
}

// Params are the tool's parameters.
type Params struct {
	Spec     string `json:"spec" jsonschema:"What to build, or what to change in the workspace's project."`
	Language string `json:"language,omitempty" jsonschema:"go, python, node, rust or bash. The default is told from the project's files. With until, any."`
	Model    string `json:"model,omitempty" jsonschema:"PROVIDER/NAME, in place of the routine's model."`
	Until    string `json:"until,omitempty" jsonschema:"Shell text that must succeed, in place of the language's own check."`

	Protect   []string `json:"protect,omitempty" jsonschema:"Globs of files that are put back if the model changes them."`
	MaxOutput int      `json:"max_output,omitempty" jsonschema:"The most tokens of one reply, thinking included."`
	AsTool    bool     `json:"as_tool,omitempty" jsonschema:"Has the model write a remit-tool.yaml too, so that the result can become a tool."`
	Effort    string   `json:"effort,omitempty" jsonschema:"The reasoning effort, such as low, medium or high."`
}

// Validate reports parameters that no build could work from.
func (p Params) Validate() error {
	if strings.TrimSpace(p.Spec) == "" {
		return errors.New("the spec is empty: say what to build")
	}
	if p.Language != "" && strings.TrimSpace(p.Until) == "" && LanguageNamed(p.Language) == "" {
		return fmt.Errorf("there is no check for the language %q: choose go, python, node, rust or bash, "+
			"or give a command as until", p.Language)
	}
	return nil
}

// A Language is one whose projects the builder can check by itself.
type Language string

// The languages.
const (
	Go     Language = "go"
	Python Language = "python"
	Node   Language = "node"
	Rust   Language = "rust"
	Bash   Language = "bash"
)

// Languages returns them all.
func Languages() []Language { return []Language{Go, Python, Node, Rust, Bash} }

// LanguageNamed returns the language that people mean by a name, or "" if it is none of these.
func LanguageNamed(name string) Language {
	switch strings.ToLower(strings.TrimSpace(name)) {
	case "go", "golang":
		return Go
	case "python", "python3", "py":
		return Python
	case "node", "nodejs", "javascript", "js", "typescript", "ts":
		return Node
	case "rust":
		return Rust
	case "bash", "sh", "shell":
		return Bash
	}
	return ""
}
