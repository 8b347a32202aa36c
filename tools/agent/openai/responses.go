// Package openai has the agent.Models for OpenAI's Responses API, and for the
// chat completions that Ollama, llama.cpp, vLLM and others serve.
package openai

import (
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"slices"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/agent"
	"github.com/remit-run/remit/tools/agent/internal/wire"
)

// New returns the model of a name on the Responses API, which is told to store nothing.
// Of the environment it reads OPENAI_ORG_ID and OPENAI_PROJECT_ID.
func New(name string, at agent.Endpoint) agent.Model {
	header := wire.Bearer(at.Key)
	if id := os.Getenv("OPENAI_ORG_ID"); id != "" {
		header.Set("OpenAI-Organization", id)
	}
	if id := os.Getenv("OPENAI_PROJECT_ID"); id != "" {
		header.Set("OpenAI-Project", id)
	}
	return wire.Model[responseRequest]{
		Name: name, Write: newResponseRequest, Read: readResponse,
		Base: cmp.Or(at.URL, "https://api.openai.com/v1"), Path: "responses", Header: header,
		Assemble: assembleResponse,
	}
}

// unfinished has the statuses of a response that the model has not brought to an end.
var unfinished = []string{"failed", "cancelled", "queued", "in_progress"}

func readResponse(t agent.Transcript, answer []byte) (agent.Reply, error) {
	response := wire.ObjectOf(answer)
	if response.Object("error").Has("message") {
		return agent.Reply{}, failedResponse(response["error"])
	}
	var raw struct{ Output []wire.Object }
	if json.Unmarshal(answer, &raw) != nil || raw.Output == nil ||
		slices.Contains(unfinished, response.Text("status")) {
		return agent.Reply{}, wire.Transientf("the answer is not a finished response of the Responses API")
	}
	u := response.Object("usage")
	reply := agent.Reply{
		Text:  outputText(raw.Output),
		Usage: usage(u.Count("input_tokens"), u.Object("input_tokens_details"), u.Count("output_tokens")),
	}
	if response.Object("incomplete_details").Text("reason") == "content_filter" {
		reply.Stop = agent.Declined
	} else if response.Text("status") == "incomplete" {
		reply.Stop = agent.Truncated
	}
	// The API refuses reasoning that it would have to look up, or that nothing follows.
	output := slices.DeleteFunc(raw.Output, func(item wire.Object) bool {
		return item == nil || item.Text("type") == "reasoning" && item.Text("encrypted_content") == ""
	})
	for len(output) > 0 && output[len(output)-1].Text("type") == "reasoning" {
		output = output[:len(output)-1]
	}
	for i, item := range output {
		switch item.Text("type") {
		case "message":
			isRefusal := func(part wire.Object) bool { return part.Text("type") == "refusal" }
			if slices.ContainsFunc(item.List("content"), isRefusal) {
				reply.Stop = agent.Declined
			}
		case "function_call":
			cut := item.Text("status") == "incomplete" || reply.Stop != "" && i == len(output)-1
			c := wire.AddCall(t, &reply, item.Text("call_id"), item.Text("name"), arguments(item), cut)
			item.SetText("call_id", c.ID)
			item.SetText("name", c.Name)
			item.SetText("arguments", string(c.Params))
		}
		reply.Native = append(reply.Native, item.JSON())
	}
	return reply, nil
}

func outputText(output []wire.Object) (text string) {
	for _, item := range output {
		for _, part := range item.List("content") {
			if part.Text("type") == "output_text" {
				text += part.Text("text")
			}
		}
	}
	return text
}

// failedResponse treats an error inside a response as the status that it would otherwise have come with.
func failedResponse(failure json.RawMessage) error {
	status := cmp.Or(map[string]int{
		"server_error":        http.StatusInternalServerError,
		"rate_limit_exceeded": http.StatusTooManyRequests,
	}[wire.ObjectOf(failure).Text("code")], http.StatusBadRequest)
	return wire.Classify(status, nil, failure)
}

// arguments returns a call's parameters, which should be JSON in a string and which some servers send bare.
func arguments(call wire.Object) []byte {
	if raw := call["arguments"]; len(raw) == 0 || raw[0] != '"' {
		return raw
	}
	return []byte(call.Text("arguments"))
}

// usage takes the cached tokens out of a count of input that includes them.
func usage(input int, details wire.Object, output int) jobctx.Usage {
	cached := details.Count("cached_tokens")
	return jobctx.Usage{Input: max(input-cached, 0), Cached: cached, Output: output}
}
