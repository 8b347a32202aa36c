// Package describe puts records into words once, for the terminal, the pages and notifications alike.
// Its text is not escaped.
package describe

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/internal/quorum"
	"github.com/remit-run/remit/jobctx"
)

// Params returns all of a call's parameters, by name. What is not a string stays JSON.
func Params(doc json.RawMessage) (facts []jobctx.Fact) {
	var members map[string]json.RawMessage
	if len(doc) > 0 && json.Unmarshal(doc, &members) != nil {
		return []jobctx.Fact{{Label: "params", Text: string(doc)}}
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		text := string(members[name])
		_ = json.Unmarshal(members[name], &text) // it leaves all but a string as it is
		facts = append(facts, jobctx.Fact{Label: name, Text: text})
	}
	return facts
}

// gitPush finds a push in an ask that has no preview, such as one that an earlier version stored.
var gitPush = regexp.MustCompile(`(^|[ /])git (.* )?push( |$)`)

// Needs says who has yet to approve an ask, or returns "" if it has no approvers.
func Needs(a jobctx.Approval) string {
	if a.Needs == 0 {
		return ""
	}
	text := plain.Count(a.Needs, "more approval")
	if len(a.MayApprove) > 0 {
		text += ", from " + strings.Join(a.MayApprove, " or ")
	}
	if quorum.Unreachable(&a) {
		text += "; too few may give them, so have somebody else trigger the job"
	}
	return text
}

// Ask returns what Remit has verified of an ask, besides its parameters and its Evidence.
func Ask(a jobctx.Approval) (facts []jobctx.Fact) {
	add := func(label, text string, warning bool) {
		if text != "" {
			facts = append(facts, jobctx.Fact{Label: label, Text: text, Warning: warning})
		}
	}
	addVars := func(label string, vars jobctx.Vars) {
		for _, name := range slices.Sorted(maps.Keys(vars)) {
			add(label, name+"="+vars[name], false)
		}
	}
	add("asks for", a.Subject, false)
	add("because", fmt.Sprintf("the %s layer, rule %q: %s", a.Layer, a.Rule, a.Reason), false)
	for _, caller := range a.Callers {
		add("called by", caller.String(), false)
	}
	for _, step := range a.Runs {
		add("then runs", step, false)
	}
	add("workspace", a.Workspace, false)
	if a.Exec == jobctx.ExecHost {
		add("runs", "on the host, with no sandbox", true)
	}
	if a.Untrusted {
		add("untrusted", "the job has taken in content from outside, which these values may carry", true)
	}
	addVars("input", a.Inputs)
	addVars("env", a.Env)
	add("secrets", strings.Join(a.Secrets, ", "), false)
	for _, change := range a.Changed {
		add("changed", change+", since the last ask", true)
	}
	if a.Tool == "shell" && gitPush.MatchString(a.Subject) && len(a.Pushes) == 0 {
		add("warning", "Remit has not worked out what this push would send; look at the repository yourself", true)
	}
	add("approvers", quorum.Describe(&a), false)
	add("requester", strings.Join(a.Requesters, ", "), false)
	for _, vote := range a.Votes {
		add("so far", Answer(jobctx.Approved, vote.By, vote.Note), false)
	}
	if a.State == jobctx.Pending {
		add("needs", Needs(a), quorum.Unreachable(&a))
	}
	return facts
}

// Answer returns who decided what, such as "denied by ann: not on a Friday".
func Answer(decision jobctx.Decision, by, note string) string {
	text := string(decision)
	if by != "" {
		text += " by " + by
	}
	if note != "" {
		text += ": " + note
	}
	return text
}

// When writes a time in its own zone.
func When(t time.Time) string { return t.Format("2 Jan 2006 15:04 MST") }
