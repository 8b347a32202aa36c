package pages

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
)

// permits say in plain words what a routine's own context lets its jobs do. A worker's policy can only narrow that.
type permits struct {
	Allowed, Asked, Denied []ruleSummary
	// Otherwise says what becomes of a call that no rule names.
	Otherwise string
	jobctx.Scopes
	Context jobctx.Context
	Expired bool
	// ElevatedUntil is set while the shell runs on the host, and asks for every call.
	ElevatedUntil time.Time
}

// A ruleSummary is what one rule covers.
type ruleSummary struct {
	Verb, Pattern, Reason string
	Where                 jobctx.Where
}

// verbs have the words for a tool's calls: for all of them, and for those that a pattern matches.
var verbs = map[jobctx.ToolName][2]string{
	"*":                 {"use any tool", "use any tool on"},
	"shell":             {"run any command", "run"},
	"read_file":         {"read files", "read"},
	"write_file":        {"write files", "write"},
	"apply_patch":       {"edit files", "edit"},
	"http":              {"make web requests", "request"},
	"agent":             {"let a model choose calls", "let a model work on"},
	"build_software":    {"let a model build software", "let a model build"},
	jobctx.RunTool:      {"start any stored routine", "start the routine"},
	jobctx.NotifyTool:   {"send notifications", "send"},
	jobctx.RememberTool: {"remember values", "remember"},
}

var otherwise = map[jobctx.Autonomy]string{
	jobctx.Strict:     "Anything else that needs approval is refused.",
	jobctx.Confirm:    "Anything else that needs approval is refused.",
	jobctx.Supervised: "For anything else that needs approval, it asks a person.",
	jobctx.Autonomous: "Anything else runs without asking, unless it is a call that always needs approval.",
}

func permitsOf(r resource.Routine, now time.Time) permits {
	context := routines.Overridden(r.Approval, r.Overrides)
	layer := jobctx.NewLayer(jobctx.JobLayer, context, cmp.Or(r.Workspace, "a scratch folder of its own"), now)
	p := permits{Scopes: layer.Scopes, Context: *cmp.Or(context, &jobctx.Context{})}
	p.Read = slices.DeleteFunc(p.Read, func(path string) bool { return slices.Contains(p.Write, path) })
	if r.Overrides.ElevatedUntil.After(now) {
		p.ElevatedUntil = r.Overrides.ElevatedUntil
	}
	for _, permission := range layer.Permissions {
		switch {
		case permission.Default != "":
			p.Expired = p.Expired || permission.Default == "expired"
			p.Otherwise = cmp.Or(otherwise[jobctx.Autonomy(permission.Default)], otherwise[jobctx.Strict])
		case permission.Action == jobctx.Allow:
			p.Allowed = append(p.Allowed, summarizeRule(permission))
		case permission.Action == jobctx.Ask:
			p.Asked = append(p.Asked, summarizeRule(permission))
		default:
			p.Denied = append(p.Denied, summarizeRule(permission))
		}
	}
	return p
}

func summarizeRule(p jobctx.Permission) ruleSummary {
	words, known := verbs[p.Tool]
	if !known {
		words = [2]string{"use the tool " + string(p.Tool), "use the tool " + string(p.Tool) + " on"}
	}
	d := ruleSummary{Verb: words[0], Reason: p.Reason, Where: p.Where}
	if p.Pattern != "" {
		d.Verb, d.Pattern = words[1], strings.ReplaceAll(p.Pattern, jobctx.LiteralStar, `\*`)
	}
	return d
}
