// Package modelserver is a scripted model for tests. It speaks Anthropic's Messages,
// OpenAI's Responses and chat completions, and is stricter than any of them: it
// fails the test over a transcript that is ill-paired, rewritten or badly formed.
package modelserver

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Key is the key that the server wants.
const Key = "scripted-model-key"

// A Step is the answer to one request.
type Step struct {
	Text  string
	Calls []Call
	// Truncated ends the reply at the limit on output, and Declined makes it a refusal.
	Truncated, Declined bool
	// Input, Output and Cached are its tokens. With no Input, it uses 100 in and 10 out.
	Input, Output, Cached int
	// Status, if set, makes the answer an error, with Body and RetryAfter.
	Status           int
	Body, RetryAfter string
	// Hang gives no answer until the client has gone.
	Hang bool
	// Header is added to the answer. Raw, if set, is the whole of an answer that is not streamed.
	Header map[string]string
	Raw    string
	// Pause, if set, holds a streamed reply after its text, until it is closed.
	Pause chan struct{}
}

// A Call is one that the model makes. Params need not be valid.
type Call struct{ Name, Params string }

// Say is a reply without calls.
func Say(text string) Step { return Step{Text: text} }

// Do is a reply that makes calls.
func Do(calls ...Call) Step { return Step{Calls: calls} }

// Use is a call with parameters given as names and values in turn.
func Use(tool string, pairs ...string) Call {
	params := map[string]string{}
	for pair := range slices.Chunk(pairs, 2) {
		params[pair[0]] = pair[1]
	}
	return Call{tool, encode(params)}
}

// Shell is a call of the shell.
func Shell(command string) Call { return Use("shell", "command", command) }

// Write is a call of write_file.
func Write(path, content string) Call { return Use("write_file", "path", path, "content", content) }

// A Request is one that the server accepted.
type Request struct {
	Body, Model string
	Tools       []string
	// News is what it says after the model's last reply: the prompt, results or a message.
	News []string
}

// A Server answers requests with its steps in order, and then with the last again.
type Server struct {
	URL string

	t        testing.TB
	mu       sync.Mutex
	steps    []Step
	requests []Request
	// past has, for each conversation, what its next request must start with.
	past map[string]transcript
	// script, if set, takes the place of steps.
	script func(Request) Step
}

// Start starts a server that lasts as long as the test.
func Start(t testing.TB, steps ...Step) *Server {
	s := &Server{t: t, steps: steps, past: map[string]transcript{}}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Respond starts a server whose script works out each answer from the request.
func Respond(t testing.TB, script func(Request) Step) *Server {
	s := Start(t)
	s.script = script
	return s
}

// Env returns the variables that point every provider at a server.
func Env(url string) []string {
	return []string{
		"ANTHROPIC_BASE_URL=" + url, "OPENAI_BASE_URL=" + url + "/v1", "REMIT_COMPATIBLE_URL=" + url + "/v1",
		"ANTHROPIC_API_KEY=" + Key, "OPENAI_API_KEY=" + Key, "REMIT_COMPATIBLE_KEY=" + Key,
	}
}

// Requests returns those accepted so far.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // half a body is not JSON
	step, answer, err := s.accept(r, body)
	w.Header().Set("Content-Type", "application/json")
	for name, value := range step.Header {
		w.Header().Set(name, value)
	}
	switch {
	case err != nil:
		s.t.Errorf("the model server rejects a request: %v\n%s", err, body)
		w.WriteHeader(http.StatusBadRequest)
		answer = encode(object{"error": object{"type": "invalid_request_error", "message": err.Error()}})
	case step.Hang:
		<-r.Context().Done()
	case step.Status != 0:
		w.Header().Set("Retry-After", step.RetryAfter)
		w.WriteHeader(step.Status)
		answer = step.Body
	case step.Raw != "":
		answer = step.Raw
	case strings.Contains(string(body), `"stream":true`):
		stream(w, r, step, answer)
		return
	}
	_, _ = io.WriteString(w, answer) // the client may have been killed
}

func (s *Server) accept(r *http.Request, body []byte) (step Step, answer string, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p, known := protocols[r.URL.Path]
	if !known || r.Header.Get("Authorization") != "Bearer "+Key && r.Header.Get("X-Api-Key") != Key {
		return step, "", fmt.Errorf("%s is unknown, or the key is missing", r.URL.Path)
	}
	var sent request
	if err := json.Unmarshal(body, &sent); err != nil {
		return step, "", err
	}
	now, err := p.read(sent)
	if err != nil {
		return step, "", err
	}
	if err := now.validate(); err != nil {
		return step, "", err
	}
	conversation := now.system + now.items[0].whole
	if before := s.past[conversation]; len(now.items) > 1 {
		if encode(before.tools) != encode(now.tools) {
			return step, "", fmt.Errorf("the tools changed, or the conversation is unknown")
		}
		for i, want := range before.items {
			if i >= len(now.items) || !now.items[i].repeats(want) {
				return step, "", fmt.Errorf("item %d is no longer %s", i, want.whole)
			}
		}
	}
	accepted := Request{Body: string(body), Model: sent.Model}
	for _, tool := range now.tools {
		accepted.Tools = append(accepted.Tools, tool.Name)
	}
	for _, it := range now.items {
		if accepted.News = append(accepted.News, it.text); it.kind.models() {
			accepted.News = nil
		}
	}
	if s.script != nil {
		step = s.script(accepted)
	} else {
		step = s.steps[min(len(s.requests), len(s.steps)-1)]
	}
	s.requests = append(s.requests, accepted)
	if step.Status == 0 && !step.Hang && step.Raw == "" {
		if step.Input == 0 {
			step.Input, step.Output = 100, 10
		}
		reply := step.items(len(s.requests))
		answer = encode(p.write(step, reply))
		if len(reply) > 1 { // thinking that nothing follows cannot be sent back
			now.items = append(now.items, reply...)
		}
	}
	s.past[conversation] = now
	return step, answer, nil
}

// A kind is what an item of a transcript is.
type kind int

const (
	message kind = iota
	result
	thought
	speech
	call
)

func (k kind) models() bool { return k >= thought }

// An item is a piece of a transcript, whatever its protocol.
type item struct {
	kind           kind
	id, name, text string
	// whole is the item as it was sent, if it was.
	whole string
}

func (it item) repeats(old item) bool {
	if old.whole != "" {
		return it.whole == old.whole
	}
	return it.kind == old.kind && it.id == old.id && (it.kind == call || it.text == old.text)
}

// items returns a reply, which always starts with thinking.
func (step Step) items(serial int) []item {
	list := []item{{kind: thought, text: fmt.Sprintf("sealed <thought> %d", serial)}}
	if step.Text != "" {
		list = append(list, item{kind: speech, text: step.Text})
	}
	for i, c := range step.Calls {
		list = append(list, item{kind: call, id: fmt.Sprintf("call_%d_%d", serial, i), name: c.Name, text: c.Params})
	}
	return list
}

type transcript struct {
	system string
	tools  []function
	items  []item
}

var functionName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

func (t transcript) validate() error {
	for _, f := range t.tools {
		if !functionName.MatchString(f.Name) || f.Parameters["type"] != "object" || f.Parameters["properties"] == nil {
			return fmt.Errorf("the tool %q has a bad name or schema", f.Name)
		}
	}
	if len(t.items) == 0 || t.items[0].kind != message || t.items[len(t.items)-1].kind.models() {
		return fmt.Errorf("the transcript does not start and end with the user")
	}
	var open []string
	for i, it := range t.items {
		switch {
		case strings.TrimSpace(it.text) == "":
			return fmt.Errorf("item %d is empty", i)
		case it.kind == result && (len(open) == 0 || open[0] != it.id):
			return fmt.Errorf("the result %s answers no open call", it.id)
		case it.kind == result:
			open = open[1:]
		case len(open) > 0 && (it.kind == message || t.items[i-1].kind == result):
			return fmt.Errorf("the calls %v have no result", open)
		case it.kind == call && (it.text[0] != '{' || !json.Valid([]byte(it.text))):
			return fmt.Errorf("the call %s has broken JSON", it.id)
		case it.kind == call:
			open = append(open, it.id)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the calls %v have no result", open)
	}
	return nil
}

func encode[T any](value T) string {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err) // the script is at fault
	}
	return string(text)
}
