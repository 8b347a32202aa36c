package jobctx

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/fspath"
)

// A SubjectKind says how rules apply to a Subject.
type SubjectKind int

// The kinds of subject.
const (
	// Plain needs an allow.
	Plain SubjectKind = iota
	// Opaque could be anything. It matches every deny and ask, and only an allow of the whole tool.
	Opaque
	// Free is a command such as cd. It needs no rule of its own where the tool may be used at all.
	Free
	// Redirection is a file that shell text writes. Only patterns on the file-changing tools apply to it.
	Redirection
	// Steered is a command with something that changes what it runs, such as PYTHONPATH. Only a pattern that has
	// one of its Spellings allows it. Unless some layer has such a pattern, it counts as Opaque.
	Steered
)

// A Spelling is a way in which a pattern can spell a command out: it has Start with no wildcard, and matches Text.
type Spelling struct{ Start, Text string }

// A Subject is one thing in a call that patterns are matched against: a path,
// a request, or one command of shell text.
type Subject struct {
	Kind SubjectKind `json:"kind,omitzero"`
	// Text is what an allow must match. It may hold AnyText and AnyWords.
	Text string `json:"-"`
	// Lead is what stands before Text and is seen through, such as "timeout 5 " or the workspace.
	// A pattern may spell it out,
	// or write "./" for a folder.
	Lead string `json:"-"`
	// Aliases are more spellings, which only a deny or an ask matches.
	Aliases []string `json:"-"`
	// Path is the real path of a subject that is a file.
	Path string `json:"-"`
	// Spellings are more ways in which an allow can match it.
	Spellings []Spelling `json:"-"`
	// Source is the subject as the user wrote it.
	Source string `json:"source,omitzero"`
	// Requirement is the subject's own. Empty means the call's.
	Requirement Requirement `json:"requirement,omitzero"`
	// Why says what makes the subject opaque or destructive.
	Why string `json:"why,omitzero"`

	// unspelt is set for a Steered subject that counts as Opaque.
	unspelt bool
}

// needsRule reports whether the subject is a real command, path or request.
func (s *Subject) needsRule() bool { return s.Kind != Free && s.Kind != Redirection }

func (s *Subject) speltBy(pattern string) bool {
	return slices.ContainsFunc(s.Spellings, func(spelling Spelling) bool {
		return strings.HasPrefix(pattern, literally(spelling.Start)) && covers(pattern, spelling.Text)
	})
}

// PathSubject returns the subject for a real path: relative if it lies in the workspace, and absolute otherwise.
func PathSubject(workspace, real string) Subject {
	if rel, err := filepath.Rel(workspace, real); err == nil && fspath.Within(workspace, real) {
		return Subject{Text: rel, Source: rel, Lead: strings.TrimSuffix(workspace, "/") + "/", Path: real}
	}
	return Subject{Text: real, Source: real, Path: real}
}

func (s *Subject) coveredBy(pattern string) bool {
	if spelt := s.speltBy(pattern); spelt || s.Kind == Steered {
		return spelt
	}
	if covers(pattern, s.Text) {
		return true
	}
	rest, spelt := strings.CutPrefix(pattern, s.Lead)
	if !spelt && strings.HasSuffix(s.Lead, "/") {
		rest, spelt = strings.CutPrefix(pattern, "./")
	}
	return s.Lead != "" && spelt && covers(rest, s.Text)
}

// restrictedBy matches a deny's or an ask's pattern, against every spelling.
func (s *Subject) restrictedBy(pattern string) (surely, possibly bool) {
	if covers(pattern, s.Text) {
		return true, true
	}
	possibly = couldMatch(pattern, s.Text)
	for _, alias := range s.Aliases {
		if covers(pattern, alias) {
			return true, true
		}
		possibly = possibly || couldMatch(pattern, alias)
	}
	return false, possibly
}

// Rule returns the narrowest allow that covers the subject.
func (s Subject) Rule(tool ToolName) Rule {
	if s.Kind == Redirection {
		tool = writeTool
	}
	text := s.Text
	if s.Kind == Steered && len(s.Spellings) > 0 && !hasUnknown(s.Spellings[0].Start) {
		text = s.Spellings[0].Text
	} else if s.Kind == Opaque || s.Kind == Steered {
		return Rule{Action: Allow, Tool: tool}
	}
	text = strings.ReplaceAll(literally(text), AnyWords, " *")
	text = strings.ReplaceAll(text, AnyText, "*")
	if trimmed := strings.TrimRight(text, " \t\r\n"); trimmed != text {
		text = trimmed + "*" // a pattern in a file loses the space around it
	}
	if tool == shellTool && text == "" {
		text = "true"
	}
	return Rule{Action: Allow, Tool: tool, Pattern: text}
}
