package openai

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/remit-run/remit/tools/agent"
)

// Small servers leave out ids, counts and the content type, and send arguments as an object.
func TestLooseCompatibleServerGetsNoVendorKey(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "the-vendors-key")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if key := r.Header.Get("Authorization"); key != "" {
			t.Errorf("the server was sent %q", key)
		}
		_, _ = io.WriteString(w, `{"choices":[{"message":{"content":null,"tool_calls":[{"function":{"name":"echo","arguments":{"text":"hi"}}}]}}]}`)
	}))
	defer server.Close()
	reply, err := NewCompatible("m", agent.Endpoint{URL: server.URL}).Reply(t.Context(), agent.Transcript{Prompt: "go"})
	if err != nil || len(reply.Calls) != 1 {
		t.Fatalf("got %+v, %v", reply, err)
	}
	c, native := reply.Calls[0], string(reply.Native[0])
	if c.ID == "" || string(c.Params) != `{"text":"hi"}` || !strings.Contains(native, c.ID) || !strings.Contains(native, `"arguments":"{\"text\":\"hi\"}"`) {
		t.Errorf("got %+v, to be sent back as %s", c, native)
	}
}
