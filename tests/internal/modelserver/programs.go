package modelserver

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// Own marks the name of a call as that of a program's own tool. Any other is a tool of the MCP server remit.
const Own = "own:"

// ForPrograms starts a server for Claude Code and Codex, whose transcripts it does not judge.
// It answers requests with its steps in order, and then with the last again.
func ForPrograms(t testing.TB, steps ...Step) *Server {
	s := &Server{t: t, steps: steps}
	server := httptest.NewServer(http.HandlerFunc(s.serveProgram))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

func (s *Server) serveProgram(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // half a body is not JSON
	var sent struct{ Model string }
	if json.Unmarshal(body, &sent) != nil ||
		r.Header.Get("Authorization") != "Bearer "+Key && r.Header.Get("X-Api-Key") != Key {
		s.t.Errorf("the request for %s is not JSON, or lacks the key", r.URL.Path)
		return
	}
	s.mu.Lock()
	serial := len(s.requests)
	s.requests = append(s.requests, Request{Body: string(body), Model: sent.Model})
	s.mu.Unlock()
	step := s.steps[min(serial, len(s.steps)-1)]
	if step.Status != 0 {
		http.Error(w, step.Body, step.Status)
		return
	}
	step.Input, step.Output = 100, 10
	reply := step.items(serial)[1:] // without the thinking
	if r.URL.Path == "/v1/responses" {
		streamItems(w, r, step, reply, serial)
		return
	}
	for i := range reply {
		name, own := strings.CutPrefix(reply[i].name, Own)
		if reply[i].name = name; !own {
			reply[i].name = "mcp__remit__" + name
		}
	}
	whole := writeMessage(step, reply)
	whole["id"], whole["model"] = fmt.Sprint("msg_", serial), sent.Model
	stream(w, r, step, encode(whole))
}

func streamItems(w http.ResponseWriter, r *http.Request, step Step, reply []item, serial int) {
	w.Header().Set("Content-Type", "text/event-stream")
	e, whole := eventWriter{w: w}, writeResponse(step, reply)
	whole["id"], whole["usage"].(object)["total_tokens"] = fmt.Sprint("resp_", serial), step.Input+step.Output
	e.send("response.created", object{"response": object{"id": whole["id"]}})
	if step.Pause != nil {
		select {
		case <-step.Pause:
		case <-r.Context().Done():
		}
	}
	for i, o := range whole["output"].([]object) {
		o["id"] = fmt.Sprint("item_", serial, "_", i)
		name, own := strings.CutPrefix(reply[i].name, Own)
		if reply[i].kind == call {
			if o["name"] = name; !own {
				o["namespace"] = "mcp__remit"
			}
		} else {
			e.send("response.output_item.added", object{"item": o})
			e.send("response.output_text.delta", object{"delta": reply[i].text})
		}
		e.send("response.output_item.done", object{"item": o})
	}
	e.send("response.completed", object{"response": whole})
}
