package tools_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/tools"
)

// A site is a loopback server that records what reaches it, and redirects to its "to" parameter.
type site struct {
	*httptest.Server
	addr string
	mu   sync.Mutex
	seen []string
}

func newSite(t *testing.T) *site {
	s := &site{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.seen = append(s.seen, r.URL.Path+" "+r.Header.Get("X-Key"))
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		}
	}))
	t.Cleanup(s.Close)
	s.addr = s.Listener.Addr().String()
	return s
}

func (s *site) drain() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := strings.Join(s.seen, ",")
	s.seen = nil
	return seen
}

func TestHTTPKeepsToScopeAndRulesAtEveryHop(t *testing.T) {
	r, first, second := newRig(t, nil), newSite(t), newSite(t)
	r.must(r.store.SetSecret(t.Context(), "KEY", "the-value"))
	byName := strings.Replace(first.URL, "127.0.0.1", "localhost", 1)
	for _, tt := range []struct {
		network                     []string
		url, outcome, first, second string
	}{
		{nil, first.URL, "failed denied", "", ""},
		{[]string{"127.0.0.1"}, first.URL, "failed denied", "", ""},
		{[]string{"*"}, first.URL, "failed denied", "", ""},
		{[]string{"*"}, byName, "failed denied", "", ""},
		{[]string{first.addr}, first.URL + "/a?to=/b", "succeeded", "/a the-value,/b the-value", ""},
		{[]string{first.addr, "*"}, first.URL + "/a?to=" + second.URL, "failed denied", "/a the-value", ""},
		{[]string{first.addr, second.addr}, first.URL + "/a?to=" + second.URL + "/b", "succeeded", "/a the-value", "/b "},
		{[]string{first.addr}, first.URL + "/a?to=/admin", "failed denied", "/a the-value", ""},
		{[]string{first.addr}, first.URL + "/a/../admin", "failed denied", "", ""},
		{[]string{first.addr}, first.URL + "//%61dmin", "failed denied", "", ""},
	} {
		c := &jobctx.Context{
			Tools: []jobctx.ToolName{"http"}, Scopes: jobctx.Scopes{Network: tt.network, Secrets: []string{"KEY"}},
			Rules: []jobctx.Rule{{Action: jobctx.Deny, Tool: "http", Pattern: "* " + first.URL + "/admin*"}},
		}
		outcome := r.settle(r.submit(c, step("http", `{"url": "`+tt.url+`", "headers": {"X-Key": "${{ secrets.KEY }}"}}`)))
		if a, b := first.drain(), second.drain(); outcome != tt.outcome || a != tt.first || b != tt.second {
			t.Errorf("%s within %v: %s; the servers saw %q and %q", tt.url, tt.network, outcome, a, b)
		}
	}
}

func TestAFilledInValueIsNoTemplate(t *testing.T) {
	r, server := newRig(t, nil), newSite(t)
	r.must(r.store.SetSecret(t.Context(), "KEY", "the-value"))
	c := &jobctx.Context{Tools: []jobctx.ToolName{"http"}, Scopes: jobctx.Scopes{Network: []string{server.addr}, Secrets: []string{"KEY"}}}
	routine := r.routine(c, step("http", `{"url": "`+server.URL+`", "headers": {"X-Key": "${{ inputs.x }}", "X-Other": "${{ secrets.KEY }}"}}`))
	for input, want := range map[string]string{"${{ secrets.KEY }}": "succeeded/ ${{ secrets.KEY }}", "a\r\nX-Evil: 1": "failed denied"} {
		job, err := r.Submit(t.Context(), routine, scheduler.Request{Inputs: jobctx.Vars{"x": input}})
		r.must(err)
		if got := r.settle(job.ID) + server.drain(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAToolBindsACredentialOfItsOwn(t *testing.T) {
	bound, other := newSite(t), newSite(t)
	tool := define(t, tools.Definition[struct{}]{
		Name: "wrapper", Prepare: func(tools.Site, struct{}) (tools.Intent, error) { return tools.Intent{Shell: true}, nil },
	}, func(ctx context.Context, c *tools.Call) (string, error) {
		if _, err := c.BindSecret("KEY", "the-value", bound.addr); err != nil {
			return "", err
		}
		_, err := c.Exec(ctx, `echo "$KEY" > seen; curl -sS -H "X-Key: $KEY" `+bound.URL+" "+other.URL, nil)
		return "", err
	})
	r, c := newRig(t, nil, tool), listing("wrapper")
	c.Network = []string{bound.addr, other.addr}
	r.want(r.submit(c, step("wrapper", "{}")), "succeeded")
	const placeholder = "remit-bound-KEY-placeholder"
	if a, b := bound.drain(), other.drain(); a != "/ the-value" || b != "/ "+placeholder || r.read("seen") != placeholder+"\n" {
		t.Errorf("the servers saw %q and %q, and the command %q", a, b, r.read("seen"))
	}
}
