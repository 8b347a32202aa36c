package wire

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/json"
	"slices"

	"github.com/remit-run/remit/tools/agent"
)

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
