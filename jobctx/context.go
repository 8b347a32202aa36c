// Package jobctx holds a job, its approval context, the decision that the
// context governs and the table of a job's states. It is pure: it reads no
// file, clock or network, and every zero value in it grants nothing.
package jobctx

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"
)

// An Autonomy names the defaults that a layer starts from. The zero value is Strict.
type Autonomy string

// The autonomies. They differ only for calls that need approval.
const (
	Strict     Autonomy = "strict"     // denies what is not listed
	Supervised Autonomy = "supervised" // asks about what is not listed
	Autonomous Autonomy = "autonomous" // allows what is not listed, unless it always needs approval
	Confirm    Autonomy = "confirm"    // denies what is not listed, and asks about what is
)

// An Exec says where shell text runs. The zero value is ExecSandbox, except in
// a limit, where it adds no restriction.
type Exec string

// The places where shell text can run.
const (
	ExecSandbox Exec = "sandbox"
	ExecHost    Exec = "host"
)

// Entries of a scope that stand for more than themselves.
const (
	Everything = "*"         // in any scope
	Packages   = "@packages" // in Network: the registries of the worker's toolchains
)

// Scopes bound a call's effects. In a limit, a nil list adds no restriction and
// an empty one allows nothing; the JSON form keeps the two apart.
type Scopes struct {
	Read    []string `json:"read,omitzero"`
	Write   []string `json:"write,omitzero"`
	Network []string `json:"network,omitzero"`
	Secrets []string `json:"secrets,omitzero"`
	Exec    Exec     `json:"exec,omitzero"`
	// Sockets are the unix sockets that a command may connect to, or folders that hold them.
	Sockets   []string  `json:"sockets,omitzero"`
	Resources Resources `json:"resources,omitzero"`
}

// A Context is an approval context: what a job, a worker or a limit permits.
// The zero value is "no context", and allows only tools that need no approval.
type Context struct {
	Autonomy Autonomy   `json:"autonomy,omitzero"`
	Tools    []ToolName `json:"tools,omitzero"`
	Rules    []Rule     `json:"rules,omitzero"`
	Scopes
	OnUntrusted OnUntrusted `json:"on_untrusted,omitzero"`
	AskTimeout  Duration    `json:"ask_timeout,omitzero"`
	Expires     time.Time   `json:"expires,omitzero"`
	// Approvers is nil if anyone who may answer asks can decide alone.
	Approvers *Approvers `json:"approvers,omitzero"`
}

// Validate reports the first value that this version does not understand.
func (c *Context) Validate() error {
	if c == nil {
		return nil
	}
	switch c.Autonomy {
	case "", Strict, Supervised, Autonomous, Confirm:
	default:
		return fmt.Errorf("unknown autonomy %q: use strict, supervised, autonomous or confirm", c.Autonomy)
	}
	switch c.Exec {
	case "", ExecSandbox, ExecHost:
	default:
		return fmt.Errorf("unknown exec %q: use sandbox or host", c.Exec)
	}
	if c.OnUntrusted != "" && c.OnUntrusted != Offline {
		return fmt.Errorf("unknown on_untrusted %q: use offline", c.OnUntrusted)
	}
	for _, r := range c.Rules {
		if r.Action != Allow && r.Action != Ask && r.Action != Deny {
			return fmt.Errorf("unknown action %q: use allow, ask or deny", r.Action)
		}
		if r.Where != "" && r.Where.Patterns() == nil {
			return fmt.Errorf("the where of a rule for %s is no object of patterns: make it with NewWhere", r.Tool)
		}
		if r.Tool == "" {
			return errors.New("a rule names no tool")
		}
		if strings.ContainsAny(string(r.Tool), "( ") {
			return fmt.Errorf("%q is not a tool's name: a rule's pattern has a field of its own", r.Tool)
		}
	}
	return errors.Join(c.Resources.validate(), c.Approvers.Validate())
}

// ParseContext reads a stored context. One that cannot be understood whole gives
// nil, which is no context, because the part that was skipped may have been a deny.
func ParseContext(data []byte) (*Context, error) {
	if len(data) == 0 {
		return nil, nil
	}
	var c *Context
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	err := dec.Decode(&c)
	if err == nil {
		err = c.Validate()
	}
	if err != nil {
		return nil, fmt.Errorf("read approval context: %w", err)
	}
	return c, nil
}

// A Duration is a time.Duration that is written as text, such as "1h30m0s".
type Duration time.Duration

// String returns the duration as time.Duration writes it.
func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}
