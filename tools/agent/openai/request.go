package openai

import (
	"encoding/json"

	"github.com/remit-run/remit/tools/agent"
	"github.com/remit-run/remit/tools/agent/internal/wire"
)

// A message is one of the system's, the user's or a tool's. The model's own go back as they came.
type message struct {
	Role       string `json:"role"`
	Content    string `json:"content"`
	ToolCallID string `json:"tool_call_id,omitzero"`
}

func say(role, text string) json.RawMessage { return wire.Encode(message{Role: role, Content: text}) }

type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
}

// conversation returns a transcript's prompt and turns. The two APIs differ only in how they give a result.
func conversation(t agent.Transcript, result func(agent.Result) json.RawMessage) []json.RawMessage {
	list := []json.RawMessage{say("user", t.Prompt)}
	for _, turn := range t.Turns {
		list = append(list, turn.Reply.Native...)
		for _, r := range turn.Results {
			list = append(list, result(r))
		}
		if turn.Message != "" {
			list = append(list, say("user", turn.Message))
		}
	}
	return list
}

// outputLimit is zero unless a limit matters, since some servers refuse one that their context window has no room for.
func outputLimit(t agent.Transcript) int64 {
	if limit, tight := wire.OutputLimit(t); tight {
		return limit
	}
	return 0
}

type responseRequest struct {
	Model           string            `json:"model"`
	Instructions    string            `json:"instructions"`
	Tools           []responseTool    `json:"tools,omitzero"`
	Input           []json.RawMessage `json:"input"`
	MaxOutputTokens int64             `json:"max_output_tokens,omitzero"`
	Reasoning       reasoning         `json:"reasoning,omitzero"`
	PromptCacheKey  string            `json:"prompt_cache_key"`
	Store           bool              `json:"store"`
	Include         []string          `json:"include"`
	Stream          bool              `json:"stream"`
}

type responseTool struct {
	Type string `json:"type"`
	function
	Strict bool `json:"strict"`
}

type reasoning struct {
	Effort string `json:"effort"`
}

type callOutput struct {
	Type   string `json:"type"`
	CallID string `json:"call_id"`
	Output string `json:"output"`
}

func newResponseRequest(model string, t agent.Transcript) responseRequest {
	result := func(r agent.Result) json.RawMessage {
		return wire.Encode(callOutput{"function_call_output", r.ID, r.Text})
	}
	request := responseRequest{
		Model: model, Instructions: t.System, Input: conversation(t, result), PromptCacheKey: t.ID,
		MaxOutputTokens: outputLimit(t), Reasoning: reasoning{t.Effort}, Stream: true,
		// With nothing stored, reasoning can be sent back only in its encrypted form.
		Store: false, Include: []string{"reasoning.encrypted_content"},
	}
	for _, f := range t.Tools {
		// Strict mode would make every optional parameter required.
		tool := responseTool{Type: "function", function: function{f.Name, f.Description, f.Schema}, Strict: false}
		request.Tools = append(request.Tools, tool)
	}
	return request
}

type chatRequest struct {
	Model           string            `json:"model"`
	Tools           []chatTool        `json:"tools,omitzero"`
	Messages        []json.RawMessage `json:"messages"`
	MaxTokens       int64             `json:"max_tokens,omitzero"`
	ReasoningEffort string            `json:"reasoning_effort,omitzero"`
	Stream          bool              `json:"stream"`
	StreamOptions   streamOptions     `json:"stream_options"`
}

type chatTool struct {
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type streamOptions struct {
	IncludeUsage bool `json:"include_usage"`
}

func newChatRequest(model string, t agent.Transcript) chatRequest {
	result := func(r agent.Result) json.RawMessage { return wire.Encode(message{"tool", r.Text, r.ID}) }
	request := chatRequest{
		Model: model, Messages: append([]json.RawMessage{say("system", t.System)}, conversation(t, result)...),
		MaxTokens: outputLimit(t), ReasoningEffort: t.Effort,
		Stream: true, StreamOptions: streamOptions{IncludeUsage: true},
	}
	for _, f := range t.Tools {
		request.Tools = append(request.Tools, chatTool{"function", function{f.Name, f.Description, f.Schema}})
	}
	return request
}
