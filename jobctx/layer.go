package jobctx

import (
	"cmp"
	"slices"
	"time"
)

// A LayerName says whose authority a layer carries.
type LayerName string

// The layers that can take part in a decision.
const (
	WorkerLayer   LayerName = "worker"
	JobLayer      LayerName = "job"
	StepLayer     LayerName = "step"
	BuilderLayer  LayerName = "builder"
	OverrideLayer LayerName = "override"
	// ParentLayer is each layer that a job has from one of its ancestors.
	ParentLayer LayerName = "parent"
)

// A Permission is one entry of a layer's evaluated ruleset: a default, a listed tool or a rule.
type Permission struct {
	Layer   LayerName `json:"layer"`
	Action  Action    `json:"action"`
	Tool    ToolName  `json:"tool"`
	Pattern string    `json:"pattern"`
	Where   Where     `json:"where,omitzero"`
	// Requirement narrows the entry to calls with that requirement. Empty means all.
	Requirement Requirement `json:"requirement"`
	Reason      string      `json:"reason,omitzero"`
	// Default names the autonomy that the entry is a default of, or "no context" or "expired".
	Default string `json:"default,omitzero"`
	// Confirm marks an allow that the confirm autonomy turned into an ask. It still matches as an allow does.
	Confirm bool `json:"confirm,omitzero"`
	// Of tells apart, in a job_start, layers of one name: a step's position, "stored"
	// for the policy that the job was started under, "elevated", or an ancestor with the name that the layer had there.
	Of string `json:"of,omitzero"`
}

func (p *Permission) rule() Rule { return Rule{p.Action, p.Tool, p.Pattern, p.Reason, p.Where} }

// grants reports whether the entry matches narrowly, as an allow does.
func (p *Permission) grants() bool { return p.Action == Allow || p.Confirm }

// A Layer is one party's ordered ruleset and its scopes, with omitted scopes
// filled in. The zero value denies everything.
type Layer struct {
	Name        LayerName
	Permissions []Permission
	Scopes      Scopes
	// Offline is set by on_untrusted: offline.
	Offline bool
	// Origin is set for a ParentLayer.
	Origin *Origin
}

// NewLayer evaluates a worker's or a job's context at a time, for a job in a
// workspace. A nil or expired context counts as none, and the latter keeps its denies.
func NewLayer(name LayerName, c *Context, workspace string, now time.Time) Layer {
	l := Layer{Name: name, Scopes: Scopes{
		Read: []string{workspace}, Write: []string{workspace}, Network: []string{}, Secrets: []string{},
		Exec: ExecSandbox,
	}}
	switch {
	case c == nil || c.Validate() != nil:
		l.addDefaults(Strict, "no context")
	case c.expired(now):
		l.addDefaults(Strict, "expired")
		l.addRules(Strict, slices.DeleteFunc(slices.Clone(c.Rules), func(r Rule) bool { return r.Action != Deny }))
	default:
		l.addContext(c, "")
		l.Offline = c.OnUntrusted == Offline
		l.Scopes.Write = append(l.Scopes.Write, c.Write...)
		l.Scopes.Read = slices.Concat(l.Scopes.Write, c.Read)
		l.Scopes.Network = append(l.Scopes.Network, c.Network...)
		l.Scopes.Secrets = append(l.Scopes.Secrets, c.Secrets...)
		l.Scopes.Sockets, l.Scopes.Resources = c.Sockets, c.Resources
		if c.Exec == ExecHost {
			l.Scopes.Exec = ExecHost
		}
	}
	return l
}

// NewLimit evaluates a context that narrows other layers: what it omits is not
// restricted. The tool own, if any, counts as listed.
func NewLimit(name LayerName, c *Context, own ToolName, workspace string, now time.Time) Layer {
	if c == nil || c.Validate() != nil || c.expired(now) {
		return NewLayer(name, c, workspace, now)
	}
	all := []string{Everything}
	l := Layer{Name: name, Scopes: Scopes{Read: all, Write: all, Network: all, Secrets: all, Exec: ExecHost}}
	l.Offline = c.OnUntrusted == Offline
	if c.Autonomy == "" && c.Tools == nil {
		l.Permissions = []Permission{{Layer: name, Action: Allow, Tool: "*", Default: "limit"}}
		l.addRules("", c.Rules)
	} else {
		l.addContext(c, own)
	}
	written := underWorkspace(c.Write, workspace)
	if c.Write != nil {
		l.Scopes.Write = written
	}
	if c.Read != nil {
		l.Scopes.Read = slices.Concat([]string{workspace}, written, underWorkspace(c.Read, workspace))
	}
	l.Scopes.Sockets, l.Scopes.Resources = all, c.Resources
	if c.Sockets != nil {
		l.Scopes.Sockets = underWorkspace(c.Sockets, workspace)
	}
	if c.Network != nil {
		l.Scopes.Network = c.Network
	}
	if c.Secrets != nil {
		l.Scopes.Secrets = c.Secrets
	}
	if c.Exec == ExecSandbox {
		l.Scopes.Exec = ExecSandbox
	}
	return l
}

func (c *Context) expired(now time.Time) bool { return !c.Expires.IsZero() && !now.Before(c.Expires) }

func (l *Layer) addContext(c *Context, own ToolName) {
	autonomy := cmp.Or(c.Autonomy, Strict)
	l.Permissions = make([]Permission, 0, 3+len(c.Tools)+len(c.Rules)+min(len(own), 1))
	l.addDefaults(autonomy, string(autonomy))
	for _, tool := range c.Tools {
		l.addRules(autonomy, []Rule{{Action: Allow, Tool: tool}})
	}
	if own != "" {
		l.addRules(autonomy, []Rule{{Action: Allow, Tool: own}})
	}
	l.addRules(autonomy, c.Rules)
}

func (l *Layer) addDefaults(autonomy Autonomy, label string) {
	add := func(action Action, requirement Requirement) {
		l.Permissions = append(l.Permissions, Permission{
			Layer: l.Name, Action: action, Tool: "*", Requirement: requirement, Default: label,
		})
	}
	auto, always := Deny, Deny
	switch autonomy {
	case Supervised:
		auto, always = Ask, Ask
	case Autonomous:
		auto = Allow
	case Strict, Confirm:
	}
	add(Allow, Never)
	add(auto, UnlessAutoApproved)
	add(always, Always)
}

func (l *Layer) addRules(autonomy Autonomy, rules []Rule) {
	for _, r := range rules {
		p := Permission{
			Layer: l.Name, Action: r.Action, Tool: r.Tool, Pattern: r.Pattern, Where: r.Where, Reason: r.Reason,
		}
		if autonomy == Confirm && r.Action == Allow {
			asks := p
			asks.Action, asks.Confirm = Ask, true
			l.Permissions = append(l.Permissions, asks)
			p.Requirement = Never
		}
		l.Permissions = append(l.Permissions, p)
	}
}

// Admits reports whether some call of a tool could be allowed or asked about,
// given the least requirement that its calls can have.
func (l Layer) Admits(tool ToolName, least Requirement) bool {
	for i := len(l.Permissions) - 1; i >= 0; i-- {
		p := &l.Permissions[i]
		named := p.rule().names(tool) || p.Action == Ask && changesFiles(tool) && p.guardsFiles()
		if !named || p.Requirement != "" && p.Requirement != least.known() {
			continue
		}
		if p.Action == Allow || p.Action == Ask {
			return true
		}
		if p.rule().total() {
			return false
		}
	}
	return false
}

// Target returns the entry's tool and pattern as a file writes them.
func (p Permission) Target() string { return p.rule().Target() }
