package modelserver

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"
)

type object = map[string]any

// A protocol reads requests into transcripts, and writes replies.
type protocol struct {
	read  func(request) (transcript, error)
	write func(Step, []item) object
}

var protocols = map[string]protocol{
	"/v1/messages":         {readMessages, writeMessage},
	"/v1/responses":        {readResponses, writeResponse},
	"/v1/chat/completions": {readChat, writeChat},
}

// A request has the members of all three protocols.
type request struct {
	Model, Instructions string
	MaxTokens           int `json:"max_tokens"`
	System              json.RawMessage
	Messages, Input     []part
	Tools               []function
}

type function struct {
	Name, Description string
	Parameters        object
	InputSchema       object `json:"input_schema"`
	Function          *function
}

// A part is a message, a block or an item of any protocol.
type part struct {
	Type, Role, ID, Name, Text, Signature, Arguments, Output string

	ToolUseID  string `json:"tool_use_id"`
	CallID     string `json:"call_id"`
	ToolCallID string `json:"tool_call_id"`
	Encrypted  string `json:"encrypted_content"`
	Reasoning  string `json:"reasoning_content"`
	ToolCalls  []part `json:"tool_calls"`
	Function   *part

	Input, Content json.RawMessage
}

func (p part) parts() (list []part) {
	_ = json.Unmarshal(p.Content, &list) // it may be plain text
	return list
}

func (p part) content() (text string) {
	_ = json.Unmarshal(p.Content, &text) // it may be a list
	for _, inner := range p.parts() {
		text += inner.Text
	}
	return text
}

func (t *transcript) add(k kind, id, text string, from part) {
	t.items = append(t.items, item{kind: k, id: id, text: text, whole: encode(from)})
}

func readMessages(r request) (transcript, error) {
	t := transcript{system: string(r.System)}
	for _, f := range r.Tools {
		t.tools = append(t.tools, function{Name: f.Name, Description: f.Description, Parameters: f.InputSchema})
	}
	for i, m := range r.Messages {
		blocks := m.parts()
		if r.MaxTokens < 1 || len(blocks) == 0 || blocks[len(blocks)-1].Type == "thinking" {
			return t, errors.New("max_tokens is missing, or a message is empty or ends in thinking")
		}
		for _, b := range blocks {
			switch {
			case b.Type == "tool_result" && (m.Role != "user" || i == 0 || r.Messages[i-1].Role != "assistant"):
				return t, errors.New("results must all be in the message that follows their calls")
			case b.Type == "tool_result":
				t.add(result, b.ToolUseID, b.content(), b)
			case m.Role == "user":
				t.add(message, "", b.Text, b)
			case b.Type == "thinking":
				t.add(thought, "", b.Signature, b)
			case b.Type == "tool_use":
				t.add(call, b.ID, string(b.Input), b)
			default:
				t.add(speech, "", b.Text, b)
			}
		}
	}
	return t, nil
}

// ending picks the name that a protocol has for the way that a step ends.
func (step Step) ending(whole, calls, truncated, declined string) string {
	switch {
	case step.Declined:
		return declined
	case step.Truncated:
		return truncated
	case len(step.Calls) > 0:
		return calls
	}
	return whole
}

func writeMessage(step Step, reply []item) object {
	var content []object
	for _, it := range reply {
		block := object{"type": "text", "text": it.text}
		if it.kind == thought {
			block = object{"type": "thinking", "thinking": "", "signature": it.text}
		} else if it.kind == call && json.Valid([]byte(it.text)) {
			block = object{"type": "tool_use", "id": it.id, "name": it.name, "input": json.RawMessage(it.text)}
		} else if it.kind == call {
			block = object{"type": "tool_use", "id": it.id, "name": it.name, "input": it.text}
		}
		content = append(content, block)
	}
	return object{
		"id": "msg_1", "type": "message", "role": "assistant", "content": content,
		"stop_reason": step.ending("end_turn", "tool_use", "max_tokens", "refusal"),
		"usage": object{"input_tokens": step.Input, "output_tokens": step.Output,
			"cache_read_input_tokens": step.Cached},
	}
}

func readResponses(r request) (transcript, error) {
	t := transcript{system: r.Instructions, tools: r.Tools}
	for i, p := range r.Input {
		switch {
		case p.Type == "reasoning" && (i+1 == len(r.Input) || r.Input[i+1].Role == "user"):
			return t, errors.New("reasoning lacks the item that must follow it")
		case p.Type == "reasoning":
			t.add(thought, "", p.Encrypted, p)
		case p.Type == "function_call":
			t.add(call, p.CallID, p.Arguments, p)
		case p.Type == "function_call_output":
			t.add(result, p.CallID, p.Output, p)
		case p.Role == "user":
			t.add(message, "", p.content(), p)
		default:
			t.add(speech, "", p.content(), p)
		}
	}
	return t, nil
}

func writeResponse(step Step, reply []item) object {
	var output []object
	for _, it := range reply {
		o := object{
			"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": it.text}},
		}
		switch it.kind {
		case thought:
			o = object{"type": "reasoning", "id": "rs_1", "summary": []object{}, "encrypted_content": it.text}
		case call:
			o = object{"type": "function_call", "call_id": it.id, "name": it.name, "arguments": it.text}
		default:
		}
		output = append(output, o)
	}
	return object{
		"id": "resp_1", "object": "response", "output": output,
		"status":             step.ending("completed", "completed", "incomplete", "incomplete"),
		"incomplete_details": object{"reason": step.ending("", "", "max_output_tokens", "content_filter")},
		"usage": object{"input_tokens": step.Input + step.Cached, "output_tokens": step.Output,
			"input_tokens_details": object{"cached_tokens": step.Cached}},
	}
}

func readChat(r request) (transcript, error) {
	var t transcript
	for _, f := range r.Tools {
		t.tools = append(t.tools, *cmp.Or(f.Function, &function{}))
	}
	for _, m := range r.Messages {
		switch m.Role {
		case "system":
			t.system += m.content()
		case "user":
			t.add(message, "", m.content(), m)
		case "tool":
			t.add(result, m.ToolCallID, m.content(), m)
		default:
			t.add(thought, "", m.Reasoning, m)
			if m.content() != "" {
				t.add(speech, "", m.content(), m)
			}
			for _, c := range m.ToolCalls {
				t.add(call, c.ID, cmp.Or(c.Function, &part{}).Arguments, c)
			}
		}
	}
	return t, nil
}

func writeChat(step Step, reply []item) object {
	calls := []object{}
	for _, it := range slices.DeleteFunc(slices.Clone(reply), func(it item) bool { return it.kind != call }) {
		calls = append(calls, object{"id": it.id, "type": "function",
			"function": object{"name": it.name, "arguments": it.text}})
	}
	said := object{
		"role": "assistant", "content": step.Text, "reasoning_content": reply[0].text,
		"tool_calls": calls, "refusal": nil,
	}
	return object{
		"id": "chat_1", "object": "chat.completion",
		"choices": []object{{"index": 0, "message": said,
			"finish_reason": step.ending("stop", "tool_calls", "length", "content_filter")}},
		"usage": object{"prompt_tokens": step.Input + step.Cached, "completion_tokens": step.Output,
			"prompt_tokens_details": object{"cached_tokens": step.Cached}},
	}
}
