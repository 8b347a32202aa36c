// Package wire_test holds Remit's model clients against the vendors' SDKs. Both talk to a server on
// loopback. It is a module of its own so that building Remit does not compile the SDKs.
package wire_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/remit-run/remit/tests/internal/modelserver"
	"github.com/remit-run/remit/tools/agent"
	"github.com/remit-run/remit/tools/agent/anthropic"
	"github.com/remit-run/remit/tools/agent/openai"
)

const modelName = "some-model"

// A protocol has Remit's client, and one that is written with the vendor's SDK.
type protocol struct {
	remit func(string, agent.Endpoint) agent.Model
	sdk   func(context.Context, agent.Endpoint, agent.Transcript) (agent.Reply, error)
	// root is the path of the scripted server's URL.
	root string
}

var protocols = map[string]protocol{
	"messages":  {anthropic.New, sdkMessage, ""},
	"responses": {openai.New, sdkResponse, "/v1"},
	"chat":      {openai.NewCompatible, sdkChat, "/v1"},
}

const awkward = "<b> & \"quotes\" \\ \x00 \u2028 é 😀 \xff\n"

var functions = []agent.Function{
	{Name: "shell", Description: awkward, Schema: json.RawMessage(
		`{"type":"object","properties":{"command":{"type":"string","maxLength":100}},"required":["command"]}`)},
	{Name: "time", Schema: json.RawMessage(`{"type":"object","properties":{}}`)},
}

var turns = []agent.Turn{
	{
		Reply:   agent.Reply{Native: []json.RawMessage{[]byte(`{"type":"new","n":12345678901234567890}`), []byte(`{"a":"<"}`)}},
		Results: []agent.Result{{ID: "one", Text: awkward}, {ID: "two", Text: "denied", Failed: true}},
	},
	{Message: "That reply was empty."},
	{Reply: agent.Reply{Native: []json.RawMessage{[]byte(`{"b":null}`)}}, Results: []agent.Result{{ID: "three", Text: "x"}}, Message: awkward},
}

// A request is what a server saw, without the headers in which a client describes itself.
type request struct {
	Method, URI string
	Header      http.Header
	Body        any
}

func sameRequests(t *testing.T, p protocol, path, key string, transcript agent.Transcript) {
	t.Helper()
	seen := make(chan request, 2)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got := request{Method: r.Method, URI: r.RequestURI, Header: r.Header.Clone()}
		decoder := json.NewDecoder(r.Body)
		decoder.UseNumber()
		if err := decoder.Decode(&got.Body); err != nil {
			t.Error(err)
		}
		for name := range got.Header {
			if name == "User-Agent" || name == "Content-Length" || strings.HasPrefix(name, "X-Stainless-") {
				delete(got.Header, name)
			}
		}
		seen <- got
		http.Error(w, "{}", http.StatusBadRequest)
	}))
	defer server.Close()
	at := agent.Endpoint{URL: server.URL + path, Key: key}
	_, sdkErr := p.sdk(t.Context(), at, transcript)
	_, err := p.remit(modelName, at).Reply(t.Context(), transcript)
	if len(seen) != 2 {
		t.Fatalf("%d requests were made: the SDK says %v, and Remit %v", len(seen), sdkErr, err)
	}
	if want, got := <-seen, <-seen; !reflect.DeepEqual(got, want) {
		t.Errorf("Remit sent\n%+v\nand the SDK\n%+v", got, want)
	}
}

func TestRequestsAreTheSDKs(t *testing.T) {
	for name, p := range protocols {
		for about, transcript := range map[string]agent.Transcript{
			"empty":        {Room: 1e6},
			"first":        {ID: "c1", System: awkward, Prompt: awkward, Tools: functions, Room: 1e6},
			"later":        {ID: "c1", System: "s", Prompt: "p", Tools: functions, Turns: turns, Room: 1e6},
			"little room":  {System: "s", Prompt: "p", Room: 3},
			"with options": {System: "s", Prompt: "p", Room: 1e6, MaxOutput: 64000, Effort: "high"},
		} {
			t.Run(name+"/"+about, func(t *testing.T) { sameRequests(t, p, "", "key", transcript) })
		}
	}
}

func TestAddressesAreTheSDKs(t *testing.T) {
	for name, p := range protocols {
		for _, path := range []string{"/", "/v1", "/v1/", "/a%20b/c", "/a%2Fb/", "/a//b", "/a/../b", "/v1?version=2", "/v1#part"} {
			t.Run(name+path, func(t *testing.T) { sameRequests(t, p, path, "key", agent.Transcript{Prompt: "p"}) })
		}
	}
}

func TestEnvironmentIsReadAsDocumented(t *testing.T) {
	for _, name := range []string{"OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_API_KEY", "ANTHROPIC_API_KEY"} {
		t.Setenv(name, "from "+name)
	}
	for name, p := range protocols {
		t.Run(name, func(t *testing.T) { sameRequests(t, p, "", "key", agent.Transcript{Prompt: "p"}) })
	}
	sameRequests(t, protocols["chat"], "", "", agent.Transcript{Prompt: "p"})
}

// essence returns what the SDK's side of these tests also reads.
func essence(t *testing.T, r agent.Reply) string {
	t.Helper()
	text, err := json.Marshal([]any{r.Text, r.Calls, r.Stop, r.Usage, r.CacheWrites})
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func sameReplies(t *testing.T, p protocol, serve func() string) {
	t.Helper()
	transcript := agent.Transcript{System: "s", Prompt: "p", Tools: functions, Room: 1e6}
	want, err := p.sdk(t.Context(), agent.Endpoint{URL: serve() + p.root, Key: modelserver.Key}, transcript)
	if err != nil || want.Usage.Output == 0 {
		t.Fatalf("the SDK read %+v, %v", want, err)
	}
	var shown string
	transcript.Live = func(text string) { shown += text }
	got, err := p.remit(modelName, agent.Endpoint{URL: serve() + p.root, Key: modelserver.Key}).Reply(t.Context(), transcript)
	if err != nil || essence(t, got) != essence(t, want) || shown != want.Text {
		t.Errorf("Remit showed %q and read\n%s, %v\nand the SDK\n%s", shown, essence(t, got), err, essence(t, want))
	}
}

// This also shows that the scripted server, on which the other tests rest, speaks as the SDKs expect.
func TestRepliesAreReadAlike(t *testing.T) {
	for name, p := range protocols {
		for about, step := range map[string]modelserver.Step{
			"text":      modelserver.Say(awkward),
			"long line": modelserver.Say(strings.Repeat("word ", 100_000)),
			"calls":     {Text: "two", Calls: []modelserver.Call{modelserver.Shell("ls 'é'"), modelserver.Use("time")}},
			"cached":    {Text: "hi", Input: 7, Output: 5, Cached: 3000},
			"truncated": {Text: "hi", Truncated: true},
			"declined":  {Text: "no", Declined: true},
		} {
			t.Run(name+"/"+about, func(t *testing.T) {
				sameReplies(t, p, func() string { return modelserver.Start(t, step).URL })
			})
		}
	}
}

// These streams have comments, CRLF, data over two lines, unknown events and counts that are not plain integers.
func TestUnusualStreamsAreReadAlike(t *testing.T) {
	for name, stream := range map[string]string{
		"messages": `event: message_start
data:{"type":"message_start","message":{"content":[],
data: "usage":{"input_tokens":7.0,"cache_creation_input_tokens":20,"cache_read_input_tokens":300}}}

event: ping
data: {"type":"ping"}

event: content_block_start
data: {"type":"content_block_start","index":0,"content_block":{"type":"text","text":"a"}}

event: content_block_delta
data: {"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"b"}}

event: message_delta
data: {"type":"message_delta","delta":{"stop_reason":"model_context_window_exceeded"},"usage":{"input_tokens":null,"output_tokens":5}}

event: message_stop
data: {"type":"message_stop"}`,
		"responses": `id: 1
data:{"type":"response.new_kind"}

data: {"type":"response.output_text.delta","delta":"ab"}

data: {"type":"response.completed","response":{"status":"completed","error":null,"incomplete_details":null,
data: "output":[{"type":"message","content":[{"type":"output_text","text":"a"},{"type":"output_text","text":"b"}]}],
data: "usage":{"input_tokens":7.0,"output_tokens":"5","input_tokens_details":null}}}`,
		"chat": `retry: 10
data:{"choices":[{"delta":{"content":"a","refusal":null}}],"usage":null}

data: {"choices":[{"delta":{"content":"b"},
data: "finish_reason":"stop"}]}

data: {"choices":[],"usage":{"prompt_tokens":7.0,"completion_tokens":"5","prompt_tokens_details":null}}

data: [DONE]`,
	} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
				_, _ = io.WriteString(w, strings.ReplaceAll(": waiting\n\n"+stream+"\n\n", "\n", "\r\n"))
			}))
			defer server.Close()
			sameReplies(t, protocols[name], func() string { return server.URL })
		})
	}
}

// outputLimit returns the limit that a request should have, and whether it must be sent.
func outputLimit(t agent.Transcript) (tokens int64, needed bool) {
	switch {
	case t.Room < 16:
		return 16, true
	case t.MaxOutput > 0:
		return int64(t.MaxOutput), true
	}
	return 16384, false
}
