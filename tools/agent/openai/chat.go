package openai

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/packages/param"

	"github.com/remit-run/remit/tools/agent"
	"github.com/remit-run/remit/tools/agent/internal/wire"
)

type chatter struct {
	name    string
	service sdk.ChatCompletionService
}

// NewCompatible returns the model of a name on a server of chat completions. The
// endpoint needs a URL, and may lack a key. It takes nothing from the environment.
func NewCompatible(name string, at agent.Endpoint) agent.Model {
	return &chatter{name, sdk.NewChatCompletionService(options(at)...)}
}

func (m *chatter) Reply(ctx context.Context, t agent.Transcript) (agent.Reply, error) {
	request := sdk.ChatCompletionNewParams{Model: m.name, Messages: messages(t)}
	// Some servers refuse a limit that their context window has no room for, so one is sent only when it matters.
	if limit, tight := wire.OutputLimit(t); tight {
		request.MaxTokens = sdk.Int(limit)
	}
	for _, f := range t.Tools {
		function := sdk.FunctionDefinitionParam{Name: f.Name, Description: sdk.String(f.Description)}
		if err := json.Unmarshal(f.Schema, &function.Parameters); err != nil {
			return agent.Reply{}, fmt.Errorf("describe %s: %w", f.Tool, err)
		}
		request.Tools = append(request.Tools, sdk.ChatCompletionFunctionTool(function))
	}
	request.ReasoningEffort = sdk.ReasoningEffort(t.Effort)
	request.StreamOptions.IncludeUsage = sdk.Bool(true)
	completion, err := m.service.New(ctx, request, streaming(t, assembleCompletion)...)
	if err != nil {
		return agent.Reply{}, wire.Cause(err)
	}
	return readCompletion(t, completion)
}

func messages(t agent.Transcript) []sdk.ChatCompletionMessageParamUnion {
	list := []sdk.ChatCompletionMessageParamUnion{sdk.SystemMessage(t.System), sdk.UserMessage(t.Prompt)}
	for _, turn := range t.Turns {
		for _, message := range turn.Reply.Native {
			list = append(list, param.Override[sdk.ChatCompletionMessageParamUnion](message))
		}
		for _, r := range turn.Results {
			list = append(list, sdk.ToolMessage(r.Text, r.ID))
		}
		if turn.Message != "" {
			list = append(list, sdk.UserMessage(turn.Message))
		}
	}
	return list
}

// brokenOff has the values of finish_reason with which servers say that they, and not the model, ended a reply.
var brokenOff = []string{"error", "abort", "insufficient_system_resource"}

func readCompletion(t agent.Transcript, completion *sdk.ChatCompletion) (agent.Reply, error) {
	var message wire.Object
	if completion == nil {
		completion = &sdk.ChatCompletion{}
	}
	var whole wire.Object
	_ = json.Unmarshal([]byte(completion.RawJSON()), &whole) // anything else is refused below
	if present(whole["error"]) {
		return agent.Reply{}, wire.Cause(wire.Failed(whole.JSON()))
	}
	if len(completion.Choices) == 0 ||
		json.Unmarshal([]byte(completion.Choices[0].Message.RawJSON()), &message) != nil || message == nil {
		return agent.Reply{}, &agent.Transient{
			Err: fmt.Errorf("the answer is not a chat completion: %.300s", completion.RawJSON()),
		}
	}
	choice, u := completion.Choices[0], completion.Usage
	var members wire.Object
	_ = json.Unmarshal([]byte(choice.RawJSON()), &members) // it has a message, so it is an object
	if present(members["error"]) {
		return agent.Reply{}, wire.Cause(wire.Failed(wire.Object{"error": members["error"]}.JSON()))
	}
	if slices.Contains(brokenOff, choice.FinishReason) {
		return agent.Reply{}, &agent.Transient{Err: fmt.Errorf("the reply ended in an error: %.300s", choice.RawJSON())}
	}
	reply := agent.Reply{Text: message.Prose("content"), Usage: usage(u.PromptTokens,
		u.PromptTokensDetails.CachedTokens, u.CompletionTokens)}
	if choice.FinishReason == "content_filter" || choice.Message.Refusal != "" {
		reply.Stop = agent.Declined
	} else if choice.FinishReason == "length" || choice.FinishReason == "model_length" {
		reply.Stop = agent.Truncated
	}
	var calls []wire.Object
	_ = json.Unmarshal(message["tool_calls"], &calls) // most replies have none
	calls = slices.DeleteFunc(calls, func(call wire.Object) bool { return call == nil })
	for i, call := range calls {
		var given wire.Object
		_ = json.Unmarshal(call["function"], &given) // without one, the call names no tool and is denied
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
	if reply.Stop == "" && choice.FinishReason == "tool_calls" && len(calls) == 0 {
		reply.Stop = agent.Unfinished
	}
	// Members that hold reasoning go back as they came. Empty ones are refused by some servers.
	message["tool_calls"], _ = json.Marshal(calls) // every member is JSON already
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
