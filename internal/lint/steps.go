package lint

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/builtin"
)

// stepWarnings returns the warnings about one step. Each starts with its key.
func stepWarnings(r jobctx.Routine, step jobctx.Step, inFinally bool) (warnings []string) {
	if step.Backoff != 0 && step.Retries == 0 {
		warnings = append(warnings, "backoff: it has no effect without retries")
	}
	if why := neverHolds(step.If, r.Steps); why != "" && !inFinally {
		warnings = append(warnings, fmt.Sprintf("if: %s.%s never holds, because %s", step.If.Step, step.If.State, why))
	}
	if step.Limit != nil && step.Limit.Exec == jobctx.ExecHost &&
		(r.Approval == nil || r.Approval.Exec != jobctx.ExecHost) {
		warnings = append(warnings,
			"limit.exec: a limit only narrows, so `exec: host` here leaves the step in the sandbox; "+
				"put it in `approval`, and give the other steps `limit: {exec: sandbox}`")
	}
	var with struct{ Command string }
	if step.Tool == "shell" && json.Unmarshal(step.With, &with) == nil {
		if r.Bash == jobctx.StrictBash {
			with.Command = "set -o pipefail\n" + with.Command
		}
		if program := lostFailure(with.Command); program != "" {
			warnings = append(warnings,
				fmt.Sprintf("shell: the step succeeds even if %.80s fails, because a pipeline has "+
					"the status of its last command; start the text with `set -o pipefail`", program))
		}
	}
	return warnings
}

// neverHolds says why a condition cannot hold, or returns "".
func neverHolds(when jobctx.Condition, steps []jobctx.Step) string {
	i := slices.IndexFunc(steps, func(s jobctx.Step) bool { return s.ID == when.Step })
	switch {
	case when.Step == "" || i < 0:
		return ""
	case when.State == jobctx.Failed && !steps[i].MayFail:
		return "that step's failure ends the job; give it `may_fail: true`"
	case when.State == jobctx.Skipped && steps[i].If == jobctx.Condition{}:
		return "that step has no `if`, and so is never skipped"
	}
	return ""
}

// infallible are the commands that only make text up, so that a pipeline loses nothing with their status.
var infallible = []string{"echo", "printf", "yes", "seq", "true", "date", "env", "pwd", "whoami", "hostname", "uname"}

// lostFailure returns the first program in shell text whose failure a pipeline hides, or "".
func lostFailure(text string) (program string) {
	if !strings.Contains(text, "|") || strings.Contains(text, "PIPESTATUS") {
		return ""
	}
	if _, err := builtin.ShellRules(text, nil); err != nil {
		return "" // the gate refuses it, and it may be nested too deeply to parse
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return ""
	}
	pipefail := false                 // as of the place that the walk has reached
	tested := map[*syntax.Stmt]bool{} // conditions, whose status says yes or no
	syntax.Walk(file, func(node syntax.Node) bool {
		var conditions []*syntax.Stmt
		switch n := node.(type) {
		case *syntax.Stmt:
			return !tested[n] && !n.Negated && program == ""
		case *syntax.IfClause:
			conditions = n.Cond
		case *syntax.WhileClause:
			conditions = n.Cond
		case *syntax.BinaryCmd:
			if !pipefail && (n.Op == syntax.Pipe || n.Op == syntax.PipeAll) {
				program = fallible(n.X)
			}
		case *syntax.CallExpr:
			words := wordsOf(n)
			if len(words) > 0 && words[0] == "set" {
				pipefail = setsPipefail(words, pipefail)
			}
			program = lostFailure(innerScript(words))
		}
		for _, stmt := range conditions {
			tested[stmt] = true
		}
		return true
	})
	return program
}

// wordsOf returns a command's words without their quotes. One that cannot be known before it runs may be empty.
func wordsOf(call *syntax.CallExpr) []string {
	config := &expand.Config{ProcSubst: func(*syntax.ProcSubst) (string, error) { return "", nil }}
	words := make([]string, len(call.Args))
	for i, word := range call.Args {
		words[i], _ = expand.Literal(config, word)
	}
	return words
}

// setsPipefail returns the state of pipefail after some options, such as those of `set -euo pipefail`.
func setsPipefail(words []string, before bool) bool {
	if i := slices.Index(words, "pipefail"); i > 0 {
		return strings.HasPrefix(words[i-1], "-")
	}
	return before
}

// innerScript returns the text that a command gives a shell of its own to run without pipefail, or "".
func innerScript(words []string) string {
	for i, word := range words {
		isShell := slices.Contains([]string{"sh", "bash", "dash", "zsh", "flock"}, path.Base(word))
		option := slices.IndexFunc(words[i:], commandOption.MatchString)
		if isShell && option > 0 && i+option+1 < len(words) && !setsPipefail(words, false) {
			return words[i+option+1]
		}
	}
	return ""
}

var commandOption = regexp.MustCompile(`^-[a-z]*c$`)

// fallible returns the first program in a statement that can fail, or "".
func fallible(stmt *syntax.Stmt) (program string) {
	syntax.Walk(stmt, func(node syntax.Node) bool {
		call, ok := node.(*syntax.CallExpr)
		if ok && len(call.Args) > 0 && program == "" && !slices.Contains(infallible, call.Args[0].Lit()) {
			program = cmp.Or(call.Args[0].Lit(), "an earlier command")
		}
		return program == ""
	})
	return program
}
