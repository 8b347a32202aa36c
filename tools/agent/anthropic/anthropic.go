// Package anthropic is the agent.Model for Anthropic's Messages API.
package anthropic

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/agent"
	"github.com/remit-run/remit/tools/agent/internal/wire"
)

type model struct {
	name     string
	messages sdk.MessageService
}

// New returns the model of a name. It takes nothing from the environment.
func New(name string, at agent.Endpoint) agent.Model {
	options := []option.RequestOption{
		option.WithEnvironmentProduction(), option.WithAPIKey(at.Key),
		option.WithHTTPClient(wire.Sender{}), option.WithMaxRetries(0), option.WithRequestTimeout(wire.Timeout),
	}
	if at.URL != "" {
		options = append(options, option.WithBaseURL(at.URL))
	}
	return &model{name, sdk.NewMessageService(options...)}
}

func (m *model) Reply(ctx context.Context, t agent.Transcript) (agent.Reply, error) {
	limit, _ := wire.OutputLimit(t)
	request := sdk.MessageNewParams{
		Model: sdk.Model(m.name), MaxTokens: limit, Messages: messages(t),
		// One mark lets other jobs share the tools and the system prompt. The other moves to the end of each request.
		System:       []sdk.TextBlockParam{{Text: t.System, CacheControl: sdk.NewCacheControlEphemeralParam()}},
		CacheControl: sdk.NewCacheControlEphemeralParam(),
	}
	for _, f := range t.Tools {
		request.Tools = append(request.Tools, sdk.ToolUnionParam{OfTool: &sdk.ToolParam{
			Name: f.Name, Description: sdk.String(f.Description),
			InputSchema: param.Override[sdk.ToolInputSchemaParam](f.Schema),
		}})
	}
	request.OutputConfig.Effort = sdk.OutputConfigEffort(t.Effort)
	sender := wire.Sender{Assemble: func(resp *http.Response) ([]byte, error) { return assemble(t, resp) }}
	message, err := m.messages.New(ctx, request, option.WithJSONSet("stream", true), option.WithHTTPClient(sender))
	if err != nil {
		return agent.Reply{}, wire.Cause(err)
	}
	return read(t, message)
}

func messages(t agent.Transcript) []sdk.MessageParam {
	list := []sdk.MessageParam{sdk.NewUserMessage(sdk.NewTextBlock(t.Prompt))}
	for _, turn := range t.Turns {
		var said, answer []sdk.ContentBlockParamUnion
		for _, block := range turn.Reply.Native {
			said = append(said, param.Override[sdk.ContentBlockParamUnion](block))
		}
		if said != nil { // the API refuses an empty message, and joins two of the user's
			list = append(list, sdk.NewAssistantMessage(said...))
		}
		for _, r := range turn.Results {
			answer = append(answer, sdk.NewToolResultBlock(r.ID, r.Text, r.Failed))
		}
		if turn.Message != "" {
			answer = append(answer, sdk.NewTextBlock(turn.Message))
		}
		list = append(list, sdk.NewUserMessage(answer...))
	}
	return list
}

var stops = map[sdk.StopReason]agent.Stop{
	sdk.StopReasonMaxTokens:                  agent.Truncated,
	sdk.StopReasonRefusal:                    agent.Declined,
	sdk.StopReasonModelContextWindowExceeded: agent.Overflowed,
}

func read(t agent.Transcript, message *sdk.Message) (agent.Reply, error) {
	var raw struct{ Content []wire.Object }
	if message == nil || json.Unmarshal([]byte(message.RawJSON()), &raw) != nil || raw.Content == nil {
		return agent.Reply{}, &agent.Transient{Err: errors.New("the answer is not a message of the Messages API")}
	}
	u := message.Usage
	reply := agent.Reply{Stop: stops[message.StopReason], Usage: jobctx.Usage{
		Input: int(u.InputTokens + u.CacheCreationInputTokens), Output: int(u.OutputTokens),
		Cached: int(u.CacheReadInputTokens),
	}}
	reply.CacheWrites = int(u.CacheCreationInputTokens)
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
	promised := message.StopReason == sdk.StopReasonToolUse || message.StopReason == sdk.StopReasonPauseTurn
	if promised && len(reply.Calls) == 0 {
		reply.Stop = agent.Unfinished
	}
	return reply, nil
}
