package jobctx

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A ToolName names a tool. In a rule or a list of tools, "*" in it matches any text.
type ToolName string

// BuiltPrefix starts the name of every tool that was built, and is stored in the database.
const BuiltPrefix = "built."

// RegisterTool is the tool with which a job stores one.
const RegisterTool ToolName = "register_tool"

// The tools that the decision itself knows about.
const (
	shellTool ToolName = "shell"
	writeTool ToolName = "write_file"
	patchTool ToolName = "apply_patch"
)

// An Action is the outcome of a rule or a decision. Any value but Allow and
// Ask, the zero value included, counts as Deny.
type Action string

// The actions, from the most lenient to the strictest.
const (
	Allow Action = "allow"
	Ask   Action = "ask"
	Deny  Action = "deny"
)

func (a Action) stricterThan(b Action) bool { return a.rank() > b.rank() }

func (a Action) rank() int {
	if a == Allow {
		return 0
	}
	if a == Ask {
		return 1
	}
	return 2
}

// A Requirement is how much approval a call needs. The zero value counts as Always.
type Requirement string

// The requirements.
const (
	Never              Requirement = "never"
	UnlessAutoApproved Requirement = "unless_auto_approved"
	Always             Requirement = "always"
)

func (r Requirement) known() Requirement {
	if r == Never || r == UnlessAutoApproved {
		return r
	}
	return Always
}

// A Rule gives an action for the calls of a tool that match a pattern. An empty
// pattern matches every call.
type Rule struct {
	Action  Action   `json:"action"`
	Tool    ToolName `json:"tool"`
	Pattern string   `json:"pattern,omitzero"`
	Reason  string   `json:"reason,omitzero"`
	// Where narrows it to calls with certain parameters.
	Where Where `json:"where,omitzero"`
}

var (
	unescape = strings.NewReplacer(`\\`, `\`, `\*`, LiteralStar)
	escape   = strings.NewReplacer(`\`, `\\`, LiteralStar, `\*`)
)

// ParseRule reads the "tool" or "tool(pattern)" that follows an action in a file.
// In the form tool\(pattern), \* is a star that matches only itself, and \\ is a backslash.
func ParseRule(action Action, text string) (Rule, error) {
	name, rest, patterned := strings.Cut(strings.TrimSpace(text), "(")
	escaped := patterned && strings.HasSuffix(name, `\`)
	if escaped {
		name = name[:len(name)-1]
	}
	rule := Rule{Action: action, Tool: ToolName(strings.TrimSpace(name))}
	if rule.Tool == "" || strings.ContainsAny(string(rule.Tool), " \t\n),") || !utf8.ValidString(text) {
		return Rule{}, fmt.Errorf("%q is not a rule: write tool or tool(pattern), such as shell(go test *)", text)
	}
	if !patterned {
		return rule, nil
	}
	pattern, closed := strings.CutSuffix(rest, ")")
	if !closed {
		return Rule{}, fmt.Errorf("the rule %q does not end with \")\": close its pattern", text)
	}
	rule.Pattern = strings.TrimSpace(pattern)
	if escaped {
		rule.Pattern = unescape.Replace(rule.Pattern)
	}
	if rule.Pattern == "" {
		return Rule{}, fmt.Errorf("the rule %q has an empty pattern: write %s alone to cover every call",
			text, rule.Tool)
	}
	return rule, nil
}

// Target returns the rule as ParseRule reads it.
func (r Rule) Target() string {
	if r.Pattern == "" {
		return string(r.Tool)
	}
	if strings.Contains(r.Pattern, LiteralStar) {
		return string(r.Tool) + `\(` + escape.Replace(r.Pattern) + ")"
	}
	return string(r.Tool) + "(" + r.Pattern + ")"
}

// String returns the rule with its action, such as "deny: shell(rm *)".
func (r Rule) String() string {
	if r.Where != "" {
		return string(r.Action) + ": " + r.Target() + " where " + string(r.Where)
	}
	return string(r.Action) + ": " + r.Target()
}

// Cancels reports whether r, standing after earlier, decides every call that
// earlier matches, and decides it differently.
func (r Rule) Cancels(earlier Rule) bool {
	if r.Action == earlier.Action || !covers(string(r.Tool), widen(string(earlier.Tool))) {
		return false
	}
	if r.Where != "" && r.Where != earlier.Where {
		return false
	}
	if r.anyPattern() {
		return true
	}
	if earlier.anyPattern() || !covers(r.Pattern, widen(earlier.Pattern)) {
		return false
	}
	bare, optional := strings.CutSuffix(earlier.Pattern, " *")
	return !optional || covers(r.Pattern, widen(bare))
}

// total reports whether the rule matches every call of its tool.
func (r Rule) total() bool { return r.anyPattern() && r.Where == "" }

// anyPattern reports whether the rule's pattern matches every subject.
func (r Rule) anyPattern() bool { return strings.Trim(r.Pattern, "*") == "" }

func (r Rule) names(tool ToolName) bool { return glob(string(r.Tool), string(tool)) }

func widen(pattern string) string { return unescaped(strings.ReplaceAll(pattern, "*", AnyText)) }

// Line returns the rule as an item of a file's rules, quoted where YAML needs it.
func (r Rule) Line() string {
	target := r.Target()
	plain := !strings.Contains(target, ": ") && !strings.Contains(target, " #") && !strings.HasPrefix(target, "*") &&
		!strings.ContainsFunc(target, func(c rune) bool { return !unicode.IsPrint(c) })
	if !plain {
		target = strconv.Quote(target)
	}
	return "- " + string(r.Action) + ": " + target
}
