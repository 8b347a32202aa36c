package jobctx

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

// A Call is what a decision is made about.
type Call struct {
	Tool        ToolName
	Requirement Requirement
	// Subjects are each judged, and the strictest verdict wins. With none, only rules for the whole tool match.
	Subjects []Subject
	// Swayed is set for a call that a model chose after the job read untrusted content.
	Swayed bool
	// Params are what a rule's Where is matched against.
	Params json.RawMessage
}

// A Verdict is the outcome of a decision. The zero value denies.
type Verdict struct {
	Action      Action      `json:"action"`
	Layer       LayerName   `json:"layer"`
	Rule        string      `json:"rule"`
	Requirement Requirement `json:"requirement"`
	Reason      string      `json:"reason"`
	// Subject is the part of the call that the verdict is about.
	Subject string `json:"subject,omitzero"`
	// Remedy is the line that would permit the call, if added to the layer's context.
	Remedy string `json:"remedy,omitzero"`
	// MoreRemedies has a further line for each other command of a denied call that lacks a rule in that layer.
	MoreRemedies string `json:"more_remedies,omitzero"`
}

// Decide judges a call by the layers' rules. Within a layer the last matching
// rule decides. Across layers and subjects the strictest verdict wins, and of
// equals the first. With no layer the call is denied.
func Decide(layers []Layer, call Call) Verdict {
	call.Requirement = call.Requirement.known()
	subjects := settleSteered(layers, &call)
	if len(subjects) == 0 {
		subjects = []Subject{{}}
	}
	var worst *finding
	for i := range layers {
		for j := range subjects {
			f := layers[i].judge(&call, &subjects[j])
			if worst == nil || f.outranks(worst) {
				worst = &f
			}
		}
	}
	if worst == nil {
		return Verdict{Action: Deny, Requirement: call.Requirement, Reason: "no layer allows it"}
	}
	v := worst.verdict(&call)
	if v.Action == Deny && strings.HasPrefix(v.Remedy, "- ") {
		v.MoreRemedies = worst.of.lacking(&call, subjects, v.Remedy)
	}
	return worst.of.Attribute(v)
}

// A finding is one layer's view of one subject.
type finding struct {
	action              Action
	of                  *Layer
	by                  *Permission // nil if nothing matched
	subject             *Subject
	afterUntrustedInput bool
}

// outranks prefers, among equally strict findings, the one that tells a person
// most: a real command before a free one, a destructive one for an ask, the job's own rule for an allow, and for
// a denial the builder's, which no file can lift.
func (f *finding) outranks(g *finding) bool {
	if f.action.rank() != g.action.rank() {
		return f.action.stricterThan(g.action)
	}
	if f.of.Name == g.of.Name {
		return f.subject.needsRule() && !g.subject.needsRule() ||
			f.action == Ask && f.subject.Requirement == Always && g.subject.Requirement != Always
	}
	return f.action == Allow && f.of.Name == JobLayer || f.action == Deny && f.of.Name == BuilderLayer
}

func (l *Layer) judge(call *Call, s *Subject) finding {
	s = l.Origin.seen(s)
	f := finding{of: l, subject: s}
	requirement := call.Requirement
	if s.Requirement != "" {
		requirement = s.Requirement.known()
	}
	f.by = l.last(call, requirement, s)
	switch {
	case f.by == nil && s.Kind == Redirection:
		f.action = Allow
	case f.by == nil:
		f.action = Deny
	case s.Kind == Free && f.by.rule().total() && l.usesAfter(f.by, call.Tool):
		f.action, f.by = Allow, nil
	case f.by.Action == Allow && call.Swayed && requirement == Always && l.Role() == JobLayer &&
		!f.by.specific(call.Tool):
		f.action, f.afterUntrustedInput = Ask, true
	case f.by.Action == Allow || f.by.Action == Ask:
		f.action = f.by.Action
	default:
		f.action = Deny
	}
	return f
}

// last returns the permission that decides a subject. An ask that only might
// match does not hide an earlier deny that might match too.
func (l *Layer) last(call *Call, requirement Requirement, s *Subject) *Permission {
	var possible *Permission
	for i := len(l.Permissions) - 1; i >= 0; i-- {
		p := &l.Permissions[i]
		if p.Requirement != "" && p.Requirement != requirement || !p.appliesTo(call.Tool, s) {
			continue
		}
		if surely, possibly := p.Where.Match(call.Params); !possibly || !surely && p.grants() {
			continue
		}
		switch surely, possibly := p.matches(s); {
		case surely && possible != nil:
			return possible
		case surely, possibly && p.Action != Ask:
			return p
		case possibly && possible == nil:
			possible = p
		}
	}
	return possible
}

// usesAfter reports whether a rule after p opens the tool for some pattern.
func (l *Layer) usesAfter(p *Permission, tool ToolName) bool {
	for i := len(l.Permissions) - 1; &l.Permissions[i] != p; i-- {
		later := &l.Permissions[i]
		if (later.Action == Allow || later.Action == Ask) && !later.rule().total() && later.rule().names(tool) {
			return true
		}
	}
	return false
}

func changesFiles(tool ToolName) bool { return tool == writeTool || tool == patchTool }

// guardsFiles reports whether p restricts a path however it is changed.
func (p *Permission) guardsFiles() bool {
	return !p.grants() && p.Pattern != "" && (p.rule().names(writeTool) || p.rule().names(patchTool))
}

func (p *Permission) appliesTo(tool ToolName, s *Subject) bool {
	if s.Kind == Redirection {
		return p.guardsFiles() || p.Pattern != "" && p.Tool == writeTool
	}
	// This runs for every rule of every call, and most rules name their tool exactly.
	return p.Tool == tool || p.rule().names(tool) || changesFiles(tool) && p.guardsFiles()
}

func (p *Permission) matches(s *Subject) (surely, possibly bool) {
	switch {
	case p.rule().anyPattern():
		return true, true
	case s.Kind == Opaque || s.unspelt:
		return false, !p.grants()
	case s.coveredBy(p.Pattern):
		return true, true
	case p.grants():
		return false, false
	}
	surely, possibly = s.restrictedBy(p.Pattern)
	if surely || !oddlySpaced(p.Pattern) {
		return surely, possibly
	}
	surely, squeezed := s.restrictedBy(strings.Join(strings.Fields(p.Pattern), " "))
	return surely, possibly || squeezed
}

// specific reports whether p allows by a pattern or by an MCP tool's exact name.
func (p *Permission) specific(tool ToolName) bool {
	return !p.rule().total() || p.Tool == tool && strings.HasPrefix(string(tool), "mcp.")
}

func (f *finding) verdict(call *Call) Verdict {
	v := Verdict{Action: f.action, Layer: f.of.Name, Requirement: call.Requirement, Subject: f.subject.Source}
	switch {
	case f.by == nil && f.action == Allow:
		v.Rule, v.Reason = "default", "it needs no rule"
	case f.by == nil:
		v.Rule, v.Reason = "default", "no rule allows it"
	case f.afterUntrustedInput:
		v.Rule, v.Reason = f.by.rule().String(), "a model chose this call after the job read untrusted content"
	case f.by.Default != "":
		v.Rule, v.Reason = "default ("+f.by.Default+")", defaultReason(f.by)
	case f.by.Confirm:
		v.Rule = Rule{Action: Allow, Tool: f.by.Tool, Pattern: f.by.Pattern, Where: f.by.Where}.String()
		v.Reason = "under confirm, every allowed call asks"
	default:
		v.Rule, v.Reason = f.by.rule().String(), cmp.Or(f.by.Reason, "it is the last rule that matches")
	}
	if f.action == Allow {
		return v
	}
	if f.subject.Why != "" {
		v.Reason += " (" + f.subject.Why + ")"
	}
	switch {
	case f.by != nil && f.by.Default == "expired":
		v.Remedy = "expires: a later date"
	case f.by != nil && f.by.Action == Deny && f.by.Where != "":
		// No remedy: a line that allows the tool would undo that rule for every call.
	case f.by == nil || !f.by.Confirm:
		v.Remedy = f.subject.Rule(call.Tool).Line()
	}
	return v
}

func defaultReason(p *Permission) string {
	switch {
	case p.Requirement == Never:
		return "it needs no approval"
	case p.Action == Allow:
		return "no rule restricts it"
	case p.Default == "no context":
		return fmt.Sprintf("the %s has no approval context, so only tools that need no approval run", p.Layer)
	case p.Default == "expired":
		return fmt.Sprintf("the %s's approval context has expired", p.Layer)
	case p.Default == string(Autonomous):
		return "it always needs approval, and no rule allows it"
	}
	return "no rule allows it"
}
