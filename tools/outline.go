package tools

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/snapshot"
)

// outline tells a person who is asked about starting a routine what it would do, and where.
func outline(routine *jobctx.Routine) (lines []string) {
	if routine == nil {
		return nil
	}
	if routine.Workspace != "" {
		lines = append(lines, "in "+routine.Workspace)
	}
	if routine.Approval != nil && routine.Approval.Exec == jobctx.ExecHost {
		lines = append(lines, "on the host, with no sandbox, if its callers may")
	}
	for _, input := range assignments(routine.Inputs) {
		lines = append(lines, "with the default input "+input)
	}
	for i, step := range routine.AllSteps() {
		text := outlineStep(&step)
		if i >= len(routine.Steps) {
			text = "finally " + text
		}
		lines = append(lines, clipped(text, snapshot.MaxDiff))
	}
	return lines
}

// outlineStep returns a step's call, and under it all else that decides what the call does.
func outlineStep(step *jobctx.Step) string {
	lines := []string{fmt.Sprintf("%s %s", step.Tool, cmp.Or(string(step.With), "{}"))}
	var shell map[string]json.RawMessage
	var command string
	if json.Unmarshal(step.With, &shell) == nil && len(shell) == 1 &&
		json.Unmarshal(shell["command"], &command) == nil {
		lines[0] = fmt.Sprintf("%s: %s", step.Tool, strings.TrimRight(command, "\n"))
	}
	add := func(key, text string) {
		if text != "" {
			lines = append(lines, fmt.Sprintf("  %s: %s", key, text))
		}
	}
	add("id", step.ID)
	add("if", step.If.String())
	add("for_each", string(step.ForEach))
	for _, variable := range assignments(step.Env) {
		add("env", variable)
	}
	add("secrets", strings.Join(step.Secrets, ", "))
	return strings.Join(lines, "\n")
}

func assignments(vars jobctx.Vars) (texts []string) {
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		texts = append(texts, name+"="+vars[name])
	}
	return texts
}
