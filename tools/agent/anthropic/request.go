package anthropic

import (
	"encoding/json"

	"github.com/remit-run/remit/tools/agent"
	"github.com/remit-run/remit/tools/agent/internal/wire"
)

type request struct {
	Model        string       `json:"model"`
	MaxTokens    int64        `json:"max_tokens"`
	System       []textBlock  `json:"system"`
	Tools        []tool       `json:"tools,omitzero"`
	Messages     []message    `json:"messages"`
	CacheControl cacheMark    `json:"cache_control"`
	OutputConfig outputConfig `json:"output_config,omitzero"`
	Stream       bool         `json:"stream"`
}

type tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	InputSchema json.RawMessage `json:"input_schema"`
}

type message struct {
	Role    string            `json:"role"`
	Content []json.RawMessage `json:"content,omitzero"`
}

type textBlock struct {
	Type         string    `json:"type"`
	Text         string    `json:"text"`
	CacheControl cacheMark `json:"cache_control,omitzero"`
}

type resultBlock struct {
	Type      string      `json:"type"`
	ToolUseID string      `json:"tool_use_id"`
	Content   []textBlock `json:"content"`
	IsError   bool        `json:"is_error"`
}

type cacheMark struct {
	Type string `json:"type"`
}

type outputConfig struct {
	Effort string `json:"effort"`
}

func newRequest(model string, t agent.Transcript) request {
	limit, _ := wire.OutputLimit(t)
	mark := cacheMark{"ephemeral"}
	r := request{
		Model: model, MaxTokens: limit, Messages: messages(t), OutputConfig: outputConfig{t.Effort}, Stream: true,
		// One mark lets other jobs share the tools and the system prompt. The other moves to the end of each request.
		System:       []textBlock{{Type: "text", Text: t.System, CacheControl: mark}},
		CacheControl: mark,
	}
	for _, f := range t.Tools {
		r.Tools = append(r.Tools, tool{f.Name, f.Description, f.Schema})
	}
	return r
}

func plain(text string) textBlock { return textBlock{Type: "text", Text: text} }

func messages(t agent.Transcript) []message {
	list := []message{{"user", []json.RawMessage{wire.Encode(plain(t.Prompt))}}}
	for _, turn := range t.Turns {
		if len(turn.Reply.Native) > 0 { // the API refuses an empty message, and joins two of the user's
			list = append(list, message{"assistant", turn.Reply.Native})
		}
		var answer []json.RawMessage
		for _, r := range turn.Results {
			answer = append(answer, wire.Encode(resultBlock{"tool_result", r.ID, []textBlock{plain(r.Text)}, r.Failed}))
		}
		if turn.Message != "" {
			answer = append(answer, wire.Encode(plain(turn.Message)))
		}
		list = append(list, message{"user", answer})
	}
	return list
}
