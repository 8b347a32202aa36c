package modelserver

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
)

// An eventWriter sends server-sent events.
type eventWriter struct {
	w http.ResponseWriter
	// afterText is called once the reply's text has been sent.
	afterText func()
}

func (e eventWriter) send(kind string, data object) {
	if kind != "" {
		data["type"] = kind
		_, _ = fmt.Fprintf(e.w, "event: %s\n", kind) // the client may have been killed
	}
	_, _ = fmt.Fprintf(e.w, "data: %s\n\n", encode(data))
	_ = http.NewResponseController(e.w).Flush()
}

// halves cuts text in two, as a stream would.
func halves(text any) []string {
	letters := []rune(text.(string))
	return []string{string(letters[:len(letters)/2]), string(letters[len(letters)/2:])}
}

// stream sends a whole answer as its protocol's events.
func stream(w http.ResponseWriter, r *http.Request, step Step, answer string) {
	w.Header().Set("Content-Type", "text/event-stream")
	var whole object
	if err := json.Unmarshal([]byte(answer), &whole); err != nil {
		panic(err) // the server wrote it
	}
	e := eventWriter{w, func() {
		if step.Pause != nil {
			select {
			case <-step.Pause:
			case <-r.Context().Done():
			}
		}
	}}
	switch whole["object"] {
	case "response":
		for _, half := range halves(step.Text) {
			e.send("response.output_text.delta", object{"delta": half})
		}
		e.afterText()
		e.send(fmt.Sprint("response.", whole["status"]), object{"response": whole})
	case "chat.completion":
		e.chat(whole)
	default:
		e.message(whole)
	}
}

func (e eventWriter) message(whole object) {
	start := maps.Clone(whole)
	usage := maps.Clone(whole["usage"].(object))
	written := usage["output_tokens"]
	usage["output_tokens"] = 1
	start["content"], start["stop_reason"], start["usage"] = []object{}, nil, usage
	e.send("message_start", object{"message": start})
	for i, item := range whole["content"].([]any) {
		block := item.(object)
		kind, member, text := "text_delta", "text", block["text"]
		switch block["type"] {
		case "thinking":
			kind, member, text = "signature_delta", "signature", block["signature"]
			block["signature"] = ""
		case "tool_use":
			kind, member, text = "input_json_delta", "partial_json", block["input"]
			if _, broken := text.(string); !broken {
				text = encode(text)
			}
			block["input"] = object{}
		default:
			block["text"] = ""
		}
		e.send("content_block_start", object{"index": i, "content_block": block})
		for _, half := range halves(text) {
			e.send("content_block_delta", object{"index": i, "delta": object{"type": kind, member: half}})
		}
		e.send("content_block_stop", object{"index": i})
	}
	e.afterText()
	e.send("message_delta", object{
		"delta": object{"stop_reason": whole["stop_reason"]}, "usage": object{"output_tokens": written},
	})
	e.send("message_stop", object{})
}

func (e eventWriter) chat(whole object) {
	choice := whole["choices"].([]any)[0].(object)
	said := choice["message"].(object)
	delta := func(d object) { e.send("", object{"choices": []object{{"index": 0, "delta": d}}}) }
	for _, member := range []string{"reasoning_content", "content"} {
		for _, half := range halves(said[member]) {
			delta(object{"role": "assistant", member: half})
		}
	}
	e.afterText()
	for i, item := range said["tool_calls"].([]any) {
		call := item.(object)
		function := call["function"].(object)
		parts := halves(function["arguments"])
		call["index"], function["arguments"] = i, parts[0]
		delta(object{"tool_calls": []object{call}})
		delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": parts[1]}}}})
	}
	e.send("", object{"choices": []object{{"index": 0, "delta": object{}, "finish_reason": choice["finish_reason"]}}})
	e.send("", object{"choices": []object{}, "usage": whole["usage"]})
	_, _ = fmt.Fprint(e.w, "data: [DONE]\n\n") // the client may have been killed
}
