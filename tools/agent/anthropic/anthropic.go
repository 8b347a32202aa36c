// Package anthropic is the agent.Model for Anthropic's Messages API.
package anthropic

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/agent"
	"github.com/remit-run/remit/tools/agent/internal/wire"
)

// version is the one of the API that these requests are written for.
const version = "2026-10-21"

// New returns the model of a name. It takes nothing from the environment.
func New(name string, at agent.Endpoint) agent.Model {
	header := wire.Bearer(at.Key)
	header.Set("Anthropic-Version", version)
	return wire.Model[request]{
		Name: name, Write: newRequest, Read: read,
		Base: cmp.Or(at.URL, "https://api.anthropic.com"), Path: "v1/messages", Header: header, Assemble: assemble,
	}
}

var stops = map[string]agent.Stop{
	"max_tokens":                    agent.Truncated,
	"refusal":                       agent.Declined,
	"model_context_window_exceeded": agent.Overflowed,
}

func read(t agent.Transcript, answer []byte) (agent.Reply, error) {
	var raw struct{ Content []wire.Object }
	if json.Unmarshal(answer, &raw) != nil || raw.Content == nil {
		return agent.Reply{}, wire.Transientf("the answer is not a message of the Messages API")
	}
	whole := wire.ObjectOf(answer)
	reason, u := whole.Text("stop_reason"), whole.Object("usage")
	reply := agent.Reply{Stop: stops[reason], CacheWrites: u.Count("cache_creation_input_tokens")}
	reply.Usage = jobctx.Usage{
		Input: u.Count("input_tokens") + reply.CacheWrites, Output: u.Count("output_tokens"),
		Cached: u.Count("cache_read_input_tokens"),
	}
	// The API takes back neither blank text nor a message that ends in thinking.
	blocks := slices.DeleteFunc(raw.Content, func(b wire.Object) bool {
		return b == nil || b.Text("type") == "text" && strings.TrimSpace(b.Text("text")) == ""
	})
	for len(blocks) > 0 && strings.HasSuffix(blocks[len(blocks)-1].Text("type"), "thinking") {
		blocks = blocks[:len(blocks)-1]
	}
	for i, block := range blocks {
		switch block.Text("type") {
		case "text":
			reply.Text += block.Text("text")
		case "tool_use":
			c := wire.AddCall(t, &reply, block.Text("id"), block.Text("name"), block["input"],
				reply.Stop != "" && i == len(blocks)-1)
			block.SetText("id", c.ID)
			block.SetText("name", c.Name)
			block["input"] = c.Params
		}
		reply.Native = append(reply.Native, block.JSON())
	}
	promised := reason == "tool_use" || reason == "pause_turn"
	if promised && len(reply.Calls) == 0 {
		reply.Stop = agent.Unfinished
	}
	return reply, nil
}
