package openai

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/remit-run/remit/tools/agent"
	"github.com/remit-run/remit/tools/agent/internal/wire"
)

// NewCompatible returns the model of a name on a server of chat completions. The
// endpoint needs a URL, and may lack a key. It takes nothing from the environment.
func NewCompatible(name string, at agent.Endpoint) agent.Model {
	return wire.Model[chatRequest]{
		Name: name, Write: newChatRequest, Read: readCompletion,
		Base: at.URL, Path: "chat/completions", Header: wire.Bearer(at.Key), Assemble: assembleCompletion,
	}
}

// brokenOff has the values of finish_reason with which servers say that they, and not the model, ended a reply.
var brokenOff = []string{"error", "abort", "insufficient_system_resource"}

func readCompletion(t agent.Transcript, answer []byte) (agent.Reply, error) {
	completion := wire.ObjectOf(answer)
	if present(completion["error"]) {
		return agent.Reply{}, wire.Failed(completion.JSON())
	}
	choices := completion.List("choices")
	if len(choices) == 0 || choices[0].Object("message") == nil {
		return agent.Reply{}, wire.Transientf("the answer is not a chat completion: %.300s", answer)
	}
	choice, u := choices[0], completion.Object("usage")
	message, reason := choice.Object("message"), choice.Text("finish_reason")
	if present(choice["error"]) {
		return agent.Reply{}, wire.Failed(wire.Object{"error": choice["error"]}.JSON())
	}
	if slices.Contains(brokenOff, reason) {
		return agent.Reply{}, wire.Transientf("the reply ended in an error: %.300s", choice.JSON())
	}
	reply := agent.Reply{
		Text:  message.Prose("content"),
		Usage: usage(u.Count("prompt_tokens"), u.Object("prompt_tokens_details"), u.Count("completion_tokens")),
	}
	if reason == "content_filter" || message.Has("refusal") {
		reply.Stop = agent.Declined
	} else if reason == "length" || reason == "model_length" {
		reply.Stop = agent.Truncated
	}
	calls := slices.DeleteFunc(message.List("tool_calls"), func(call wire.Object) bool { return call == nil })
	for i, call := range calls {
		given := call.Object("function") // without one, the call names no tool and is denied
		c := wire.AddCall(t, &reply, call.Text("id"), given.Text("name"), arguments(given),
			reply.Stop != "" && i == len(calls)-1)
		function := wire.Object{}
		function.SetText("name", c.Name)
		function.SetText("arguments", string(c.Params))
		call.SetText("id", c.ID)
		call.SetText("type", "function")
		call["function"] = function.JSON()
		delete(call, "index")
	}
	if reply.Stop == "" && reason == "tool_calls" && len(calls) == 0 {
		reply.Stop = agent.Unfinished
	}
	// Members that hold reasoning go back as they came. Empty ones are refused by some servers.
	message["tool_calls"] = wire.Encode(calls)
	maps.DeleteFunc(message, func(_ string, value json.RawMessage) bool {
		return string(value) == "null" || string(value) == "[]"
	})
	message.SetText("role", "assistant")
	if message["content"] == nil {
		message.SetText("content", "")
	}
	reply.Native = []json.RawMessage{message.JSON()}
	return reply, nil
}
