package wire_test

import (
	"context"
	"encoding/json"
	"os"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/packages/param"
	"github.com/openai/openai-go/v3/responses"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/agent"
)

func options(at agent.Endpoint) []option.RequestOption {
	list := []option.RequestOption{option.WithBaseURL(at.URL), option.WithMaxRetries(0)}
	if at.Key != "" {
		list = append(list, option.WithAPIKey(at.Key))
	}
	return list
}

func usage(input, cached, output int64) jobctx.Usage {
	return jobctx.Usage{Input: int(input - cached), Cached: int(cached), Output: int(output)}
}

func parameters(f agent.Function) (schema map[string]any) {
	if err := json.Unmarshal(f.Schema, &schema); err != nil {
		panic(err) // the test wrote it
	}
	return schema
}

func sdkResponse(ctx context.Context, at agent.Endpoint, t agent.Transcript) (agent.Reply, error) {
	list := options(at)
	if id := os.Getenv("OPENAI_ORG_ID"); id != "" {
		list = append(list, option.WithOrganization(id))
	}
	if id := os.Getenv("OPENAI_PROJECT_ID"); id != "" {
		list = append(list, option.WithProject(id))
	}
	service := responses.NewResponseService(list...)
	stream := service.NewStreaming(ctx, responseParams(t))
	defer func() { _ = stream.Close() }()
	var response responses.Response
	for stream.Next() {
		response = stream.Current().Response
	}
	u := response.Usage
	reply := agent.Reply{
		Text: response.OutputText(), Usage: usage(u.InputTokens, u.InputTokensDetails.CachedTokens, u.OutputTokens),
		Stop: map[string]agent.Stop{
			"max_output_tokens": agent.Truncated, "content_filter": agent.Declined,
		}[string(response.IncompleteDetails.Reason)],
	}
	for _, item := range response.Output {
		if item.Type == "function_call" {
			call := item.AsFunctionCall()
			reply.Calls = append(reply.Calls, agent.Call{ID: call.CallID, Name: call.Name, Params: []byte(call.Arguments)})
		}
	}
	return reply, stream.Err()
}

func responseParams(t agent.Transcript) responses.ResponseNewParams {
	input := responses.ResponseInputParam{responses.ResponseInputItemParamOfMessage(t.Prompt, responses.EasyInputMessageRoleUser)}
	for _, turn := range t.Turns {
		for _, item := range turn.Reply.Native {
			input = append(input, param.Override[responses.ResponseInputItemUnionParam](item))
		}
		for _, r := range turn.Results {
			item := responses.ResponseInputItemParamOfFunctionCallOutput(r.Text)
			item.OfFunctionCallOutput.CallID = sdk.String(r.ID)
			input = append(input, item)
		}
		if turn.Message != "" {
			input = append(input, responses.ResponseInputItemParamOfMessage(turn.Message, responses.EasyInputMessageRoleUser))
		}
	}
	params := responses.ResponseNewParams{
		Model: modelName, Instructions: sdk.String(t.System), PromptCacheKey: sdk.String(t.ID),
		Input: responses.ResponseNewParamsInputUnion{OfInputItemList: input}, Store: sdk.Bool(false),
		Include: []responses.ResponseIncludable{responses.ResponseIncludableReasoningEncryptedContent},
	}
	params.Reasoning.Effort = sdk.ReasoningEffort(t.Effort)
	if limit, needed := outputLimit(t); needed {
		params.MaxOutputTokens = sdk.Int(limit)
	}
	for _, f := range t.Tools {
		params.Tools = append(params.Tools, responses.ToolUnionParam{OfFunction: &responses.FunctionToolParam{
			Name: f.Name, Description: sdk.String(f.Description), Parameters: parameters(f), Strict: sdk.Bool(false),
		}})
	}
	return params
}

func sdkChat(ctx context.Context, at agent.Endpoint, t agent.Transcript) (agent.Reply, error) {
	service := sdk.NewChatCompletionService(options(at)...)
	stream := service.NewStreaming(ctx, chatParams(t))
	defer func() { _ = stream.Close() }()
	var completion sdk.ChatCompletionAccumulator
	for stream.Next() {
		completion.AddChunk(stream.Current())
	}
	u := completion.Usage
	reply := agent.Reply{Usage: usage(u.PromptTokens, u.PromptTokensDetails.CachedTokens, u.CompletionTokens)}
	for _, choice := range completion.Choices {
		reply.Text = choice.Message.Content
		reply.Stop = map[string]agent.Stop{"length": agent.Truncated, "content_filter": agent.Declined}[choice.FinishReason]
		for _, call := range choice.Message.ToolCalls {
			reply.Calls = append(reply.Calls, agent.Call{ID: call.ID, Name: call.Function.Name, Params: []byte(call.Function.Arguments)})
		}
	}
	return reply, stream.Err()
}

func chatParams(t agent.Transcript) sdk.ChatCompletionNewParams {
	params := sdk.ChatCompletionNewParams{
		Model: modelName, ReasoningEffort: sdk.ReasoningEffort(t.Effort),
		Messages: []sdk.ChatCompletionMessageParamUnion{sdk.SystemMessage(t.System), sdk.UserMessage(t.Prompt)},
	}
	params.StreamOptions.IncludeUsage = sdk.Bool(true)
	if limit, needed := outputLimit(t); needed {
		params.MaxTokens = sdk.Int(limit)
	}
	for _, f := range t.Tools {
		params.Tools = append(params.Tools, sdk.ChatCompletionFunctionTool(sdk.FunctionDefinitionParam{
			Name: f.Name, Description: sdk.String(f.Description), Parameters: parameters(f),
		}))
	}
	for _, turn := range t.Turns {
		for _, message := range turn.Reply.Native {
			params.Messages = append(params.Messages, param.Override[sdk.ChatCompletionMessageParamUnion](message))
		}
		for _, r := range turn.Results {
			params.Messages = append(params.Messages, sdk.ToolMessage(r.Text, r.ID))
		}
		if turn.Message != "" {
			params.Messages = append(params.Messages, sdk.UserMessage(turn.Message))
		}
	}
	return params
}
