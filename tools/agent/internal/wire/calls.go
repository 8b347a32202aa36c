package wire

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"slices"

	"github.com/remit-run/remit/tools/agent"
)

// An Object is a piece of a reply. It keeps every member, known or not, so that it can be sent back whole.
type Object map[string]json.RawMessage

// Text returns a member that is a string, or else nothing.
func (o Object) Text(name string) (text string) {
	_ = json.Unmarshal(o[name], &text) // anything else is no text
	return text
}

// SetText makes a member a string.
func (o Object) SetText(name, text string) { o[name], _ = json.Marshal(text) } // a string always encodes

// JSON encodes the object.
func (o Object) JSON() json.RawMessage {
	encoded, _ := json.Marshal(o) // every member is JSON already
	return encoded
}

// AddCall adds a call to a reply, in a form that can be sent back: with an id that
// no other call of the transcript has, a name, and parameters that are one JSON
// object. A call that may have been cut is broken even if its parameters parse.
func AddCall(t agent.Transcript, reply *agent.Reply, id, name string, params []byte, cut bool) agent.Call {
	same := func(c agent.Call) bool { return c.ID == id }
	if id == "" || slices.ContainsFunc(reply.Calls, same) ||
		slices.ContainsFunc(t.Turns, func(turn agent.Turn) bool {
			return slices.ContainsFunc(turn.Reply.Calls, same)
		}) {
		id = "call_" + rand.Text()
	}
	c := agent.Call{ID: id, Name: cmp.Or(name, "unnamed"), Params: json.RawMessage(`{}`)}
	switch params = bytes.TrimSpace(params); {
	case cut:
		c.Broken = true
	case len(params) == 0 || string(params) == "null":
	case params[0] == '{' && json.Valid(params):
		c.Params = params
	default:
		c.Broken = true
	}
	reply.Calls = append(reply.Calls, c)
	return c
}

// Prose returns a member that is a string, or the text of one that is a list of parts.
func (o Object) Prose(name string) string {
	var parts []Object
	_ = json.Unmarshal(o[name], &parts) // a string has no parts
	text := o.Text(name)
	for _, part := range parts {
		if part.Text("type") == "text" || part.Text("type") == "output_text" {
			text += part.Text("text")
		}
	}
	return text
}

// Pieces collects the members of an object that a stream sends a little at a time.
type Pieces map[string][]byte

// Add adds text to a member.
func (p Pieces) Add(name, text string) { p[name] = append(p[name], text...) }

// Fill gives an object the collected members.
func (p Pieces) Fill(o Object) {
	for name, text := range p {
		o.SetText(name, string(text))
	}
}
