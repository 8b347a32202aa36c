package wire_test

import (
	"context"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/agent"
)

func sdkMessage(ctx context.Context, at agent.Endpoint, t agent.Transcript) (agent.Reply, error) {
	service := sdk.NewMessageService(option.WithBaseURL(at.URL), option.WithAPIKey(at.Key), option.WithMaxRetries(0))
	stream := service.NewStreaming(ctx, messageParams(t))
	defer func() { _ = stream.Close() }()
	var message sdk.Message
	for stream.Next() {
		if err := message.Accumulate(stream.Current()); err != nil {
			return agent.Reply{}, err
		}
	}
	u := message.Usage
	reply := agent.Reply{
		Stop: map[sdk.StopReason]agent.Stop{
			sdk.StopReasonMaxTokens:                  agent.Truncated,
			sdk.StopReasonRefusal:                    agent.Declined,
			sdk.StopReasonModelContextWindowExceeded: agent.Overflowed,
		}[message.StopReason],
		Usage: jobctx.Usage{
			Input: int(u.InputTokens + u.CacheCreationInputTokens), Output: int(u.OutputTokens), Cached: int(u.CacheReadInputTokens),
		},
		CacheWrites: int(u.CacheCreationInputTokens),
	}
	for _, block := range message.Content {
		reply.Text += block.Text
		if block.Type == "tool_use" {
			reply.Calls = append(reply.Calls, agent.Call{ID: block.ID, Name: block.Name, Params: block.Input})
		}
	}
	return reply, stream.Err()
}

func messageParams(t agent.Transcript) sdk.MessageNewParams {
	limit, _ := outputLimit(t)
	params := sdk.MessageNewParams{
		Model: modelName, MaxTokens: limit,
		Messages:     []sdk.MessageParam{sdk.NewUserMessage(sdk.NewTextBlock(t.Prompt))},
		System:       []sdk.TextBlockParam{{Text: t.System, CacheControl: sdk.NewCacheControlEphemeralParam()}},
		CacheControl: sdk.NewCacheControlEphemeralParam(),
	}
	params.OutputConfig.Effort = sdk.OutputConfigEffort(t.Effort)
	for _, f := range t.Tools {
		params.Tools = append(params.Tools, sdk.ToolUnionParam{OfTool: &sdk.ToolParam{
			Name: f.Name, Description: sdk.String(f.Description), InputSchema: param.Override[sdk.ToolInputSchemaParam](f.Schema),
		}})
	}
	for _, turn := range t.Turns {
		var said, answer []sdk.ContentBlockParamUnion
		for _, block := range turn.Reply.Native {
			said = append(said, param.Override[sdk.ContentBlockParamUnion](block))
		}
		if said != nil {
			params.Messages = append(params.Messages, sdk.NewAssistantMessage(said...))
		}
		for _, r := range turn.Results {
			answer = append(answer, sdk.NewToolResultBlock(r.ID, r.Text, r.Failed))
		}
		if turn.Message != "" {
			answer = append(answer, sdk.NewTextBlock(turn.Message))
		}
		params.Messages = append(params.Messages, sdk.NewUserMessage(answer...))
	}
	return params
}
