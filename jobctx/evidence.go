package jobctx

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Evidence is one part of what Remit found out about an ask, in words. Its text is not escaped.
type Evidence struct {
	Title string
	Facts []Fact
	Diff  string
}

// A Fact is one labelled line of Evidence.
type Fact struct {
	Label, Text string
	// Warning is set if a person should not overlook it.
	Warning bool
}

// Evidence returns what every front end shows beside the call itself: what has
// changed since the last ask, what each push would send, and what the approval is bound to.
func (a Approval) Evidence() (parts []Evidence) {
	if a.ChangedDiff != "" {
		parts = append(parts, Evidence{Title: "What changed since the last ask", Diff: a.ChangedDiff})
	}
	for _, push := range a.Pushes {
		parts = append(parts, Evidence{Title: "What the push would send", Facts: push.facts(), Diff: push.Diff})
		if push.Uncommitted != "" {
			parts = append(parts, Evidence{Title: "Not committed yet, and may be sent too", Diff: push.Uncommitted})
		}
	}
	if len(a.Witness) > 0 {
		parts = append(parts, Evidence{Title: "Remit asks again if one of these changes", Facts: boundTo(a.Witness)})
	}
	return parts
}

func (p Push) facts() (facts []Fact) {
	add := func(label, text string, warning bool) {
		if text != "" {
			facts = append(facts, Fact{label, text, warning})
		}
	}
	for _, address := range p.Addresses {
		if address != p.Remote {
			address += " (" + p.Remote + ")"
		}
		add("remote", address, false)
	}
	for _, warning := range p.Warnings {
		add("warning", warning, true)
	}
	for _, ref := range p.Refs {
		facts = append(facts, ref.fact())
	}
	for _, commit := range p.Dropped {
		add("drops", commit.line(), true)
	}
	for _, commit := range p.Commits {
		add("commit", commit.line(), false)
	}
	if p.Repository != "." {
		add("repository", p.Repository, false)
	}
	add("command", p.Command, false)
	if len(p.Refs) > 0 {
		add("compared", "with the remote as this repository last saw it", false)
	}
	return facts
}

func (r PushedRef) fact() Fact {
	label, name := "ref", r.Name
	if branch, ok := strings.CutPrefix(r.Name, "refs/heads/"); ok {
		label, name = "branch", branch
	} else if tag, ok := strings.CutPrefix(r.Name, "refs/tags/"); ok {
		label, name = "tag", tag
	}
	text := name + ": " + string(r.Change)
	if r.From != "" && r.From != r.To {
		text += " from " + shortID(r.From)
	}
	if r.To != "" && (r.From == "" || r.From == r.To) {
		text += " at " + shortID(r.To)
	} else if r.To != "" {
		text += " to " + shortID(r.To)
	}
	return Fact{Label: label, Text: text, Warning: r.Change == RefForced || r.Change == RefDeleted}
}

func (c Commit) line() string { return fmt.Sprintf("%s %s (%s)", shortID(c.ID), c.Subject, c.Author) }

var objectID = regexp.MustCompile(`^([0-9a-f]{10})[0-9a-f]{30,}`)

// shortID abbreviates the object id that a text starts with.
func shortID(text string) string { return objectID.ReplaceAllString(text, "$1") }

// maxBound keeps a glob over many files from burying the rest of an ask.
const maxBound = 20

func boundTo(state map[string]string) (facts []Fact) {
	for i, name := range slices.Sorted(maps.Keys(state)) {
		if i == maxBound {
			return append(facts, Fact{Label: "bound to", Text: fmt.Sprintf("and %d more", len(state)-i)})
		}
		text := name
		if strings.HasPrefix(name, "HEAD") || strings.HasPrefix(name, "refs/") {
			text += ": " + shortID(state[name])
		}
		facts = append(facts, Fact{Label: "bound to", Text: text})
	}
	return facts
}
