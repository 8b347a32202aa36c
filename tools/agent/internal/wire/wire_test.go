package wire

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/remit-run/remit/tools/agent"
)

func TestClassify(t *testing.T) {
	for _, tt := range []struct {
		status     int
		body, says string
		again      bool
	}{
		{429, `{"error":{"type":"rate_limit_error","message":"slow"}}`, "429: slow", true},
		{502, `<html>gateway</html>`, "gateway", true},
		{429, `{"error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}`, "quota", false},
		{429, `{"error":{"code":"project_spend_limit_exceeded"}}`, "quota", false},
		{400, `{"error":{"message":"Your credit balance is too low"}}`, "quota", false},
		{400, `{"error":{"code":"context_length_exceeded"}}`, "context window", false},
		{500, `{"error":{"message":"the request exceeds the available context size"}}`, "context window", false},
		{404, `{"error":"model not found"}`, "404: model not found", false},
		{401, ``, "key was refused", false},
	} {
		err := Classify(tt.status, nil, []byte(tt.body))
		if _, again := errors.AsType[*agent.Transient](err); again != tt.again || !strings.Contains(err.Error(), tt.says) {
			t.Errorf("%d %s: got %v, transient: %v", tt.status, tt.body, err, again)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"2": 2 * time.Second, "1e300": 24 * time.Hour, "-1": 0, "NaN": 0, "soon": 0,
		time.Now().Add(48 * time.Hour).UTC().Format(http.TimeFormat): 24 * time.Hour,
	} {
		if got := retryAfter(http.Header{"Retry-After": {text}}); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestRedirectIsNotFollowed(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	defer other.Close()
	server := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	defer server.Close()
	model := Model[Object]{Base: server.URL, Write: func(string, agent.Transcript) Object { return nil }}
	if _, err := model.Reply(t.Context(), agent.Transcript{}); err == nil {
		t.Error("a redirect counts as an answer")
	}
}

func TestCallsGetIDsOfTheirOwn(t *testing.T) {
	past := agent.Transcript{Turns: []agent.Turn{{Reply: agent.Reply{Calls: []agent.Call{{ID: "old"}}}}}}
	var reply agent.Reply
	seen := map[string]bool{"": true, "old": true}
	for _, id := range []string{"", "old", "new", "new"} {
		c := AddCall(past, &reply, id, "time", nil, false)
		if seen[c.ID] || c.Broken || string(c.Params) != "{}" {
			t.Errorf("%q became %+v", id, c)
		}
		seen[c.ID] = true
	}
}
