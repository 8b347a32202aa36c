package openai

import (
	"bytes"
	"encoding/json"

	"github.com/remit-run/remit/tools/agent"
	"github.com/remit-run/remit/tools/agent/internal/wire"
)

// assembleResponse shows a response's text as it comes. The last event has the whole of it.
func assembleResponse(t agent.Transcript, events *wire.Events) ([]byte, error) {
	for events.Next() {
		e, err := wire.Decode[wire.Object](events)
		if err != nil {
			return nil, err
		}
		switch e.Text("type") {
		case "response.output_text.delta":
			wire.Show(t, e.Text("delta"))
		case "response.completed", "response.incomplete", "response.failed":
			return e["response"], nil
		case "error":
			return nil, wire.Failed(events.Data)
		}
	}
	return nil, events.Cut()
}

type chunk struct {
	Choices []struct {
		Delta        wire.Object
		FinishReason string `json:"finish_reason"`
		Error        json.RawMessage
	}
	Usage, Error json.RawMessage
}

func present(member json.RawMessage) bool { return member != nil && string(member) != "null" }

// assembleCompletion returns the completion that a stream of chunks spells, and shows its text as it comes.
func assembleCompletion(t agent.Transcript, events *wire.Events) ([]byte, error) {
	completion, choice := wire.Object{}, wire.Object{}
	message := draft{members: wire.Object{}, texts: wire.Pieces{}}
	ended := false
	for events.Next() {
		if string(bytes.TrimSpace(events.Data)) == "[DONE]" {
			ended = true
			break
		}
		c, err := wire.Decode[chunk](events)
		if err != nil {
			return nil, err
		}
		if present(c.Error) {
			return nil, wire.Failed(events.Data)
		}
		if present(c.Usage) {
			completion["usage"] = c.Usage
		}
		if len(c.Choices) == 0 {
			continue
		}
		wire.Show(t, c.Choices[0].Delta.Prose("content"))
		message.add(c.Choices[0].Delta)
		if failure := c.Choices[0].Error; present(failure) {
			choice["error"] = failure
		}
		if reason := c.Choices[0].FinishReason; reason != "" {
			choice.SetText("finish_reason", reason)
			ended = true
		}
	}
	if !ended {
		return nil, events.Cut()
	}
	choice["message"] = message.whole().JSON()
	completion["choices"] = wire.Encode([]wire.Object{choice})
	return completion.JSON(), nil
}

// A draft is a chat message while its deltas arrive.
type draft struct {
	members wire.Object
	texts   wire.Pieces
	calls   []draftCall
}

type draftCall struct {
	members  wire.Object
	function wire.Pieces
}

func (d *draft) add(delta wire.Object) {
	for name, value := range delta {
		var items []wire.Object
		isList := json.Unmarshal(value, &items) == nil
		switch {
		case !present(value) || name == "role":
		case name == "tool_calls":
			for _, call := range items {
				d.addCall(call)
			}
		case name == "content" || value[0] == '"':
			d.texts.Add(name, delta.Prose(name))
		case isList:
			d.members[name] = wire.Encode(append(d.members.List(name), items...))
		default:
			d.members[name] = value
		}
	}
}

// addCall finds a delta's call by its index. Some servers give every call the same index, so a new id starts one too.
func (d *draft) addCall(delta wire.Object) {
	var call *draftCall
	for i := range d.calls {
		known := d.calls[i].members
		if bytes.Equal(known["index"], delta["index"]) &&
			(delta.Text("id") == "" || delta.Text("id") == known.Text("id")) {
			call = &d.calls[i]
		}
	}
	function := delta.Object("function") // a delta may have only an id
	if call == nil || delta.Text("id") == "" && function.Text("name") != "" && json.Valid(call.function["arguments"]) {
		d.calls = append(d.calls, draftCall{wire.Object{}, wire.Pieces{}})
		call = &d.calls[len(d.calls)-1]
	}
	for name, value := range delta {
		if present(value) && string(value) != `""` {
			call.members[name] = value
		}
	}
	if name := function.Text("name"); name != "" {
		call.function["name"] = []byte(name)
	}
	if present(function["arguments"]) {
		call.function.Add("arguments", string(arguments(function)))
	}
}

func (d *draft) whole() wire.Object {
	d.texts.Fill(d.members)
	var calls []wire.Object
	for _, call := range d.calls {
		function := wire.Object{}
		call.function.Fill(function)
		call.members["function"] = function.JSON()
		calls = append(calls, call.members)
	}
	d.members["tool_calls"] = wire.Encode(calls)
	return d.members
}
