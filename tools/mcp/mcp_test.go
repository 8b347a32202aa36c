package mcp

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-run/remit/internal/testkit"
)

func addCounter(server *sdk.Server, name string, calls *atomic.Int32) {
	sdk.AddTool(server, &sdk.Tool{Name: name}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		calls.Add(1)
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "counted"}, &sdk.ImageContent{MIMEType: "image/png", Data: []byte("abc")}}}, nil, nil
	})
}

func TestHTTPServerThatRestarts(t *testing.T) {
	var calls atomic.Int32
	var handler atomic.Pointer[sdk.StreamableHTTPHandler]
	restart := func() *sdk.Server {
		server := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
		addCounter(server, "count", &calls)
		handler.Store(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil))
		return server
	}
	restart()
	var down atomic.Bool
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer letmein" || down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		handler.Load().ServeHTTP(w, r)
	}))
	defer web.Close()
	set := New([]Server{{Name: "web", URL: web.URL, Headers: map[string]string{"Authorization": "Bearer letmein"}}}, slog.New(slog.DiscardHandler))
	defer set.Close()
	if offered := set.Tools(t.Context()); len(offered) != 1 || offered[0].Info().Name != "mcp.web.count" {
		t.Fatalf("it offers %v", offered)
	}
	count := func(want int32) {
		t.Helper()
		result, err := set.links[0].call(t.Context(), &sdk.CallToolParams{Name: "count"})
		if (err != nil) != down.Load() || calls.Load() != want || err == nil && render(result) != "counted\n[3 bytes of image/png, left out]" {
			t.Fatalf("got %v, %v after %d calls, want %d", result, err, calls.Load(), want)
		}
	}
	count(1)
	down.Store(true)
	count(1)
	down.Store(false)
	restart()
	count(2)
	server := restart()
	count(3)
	addCounter(server, "more", &calls)
	testkit.Await(t, "the new tool", func() bool { return len(set.Tools(t.Context())) == 2 })
}

func TestServerThatCannotStartIsNotTriedForEveryJob(t *testing.T) {
	dir := t.TempDir()
	var log strings.Builder
	set := New([]Server{{
		Name: "broken", Dir: dir, Env: map[string]string{"API_TOKEN": "hunter2-hunter2"},
		Command: []string{"sh", "-c", `echo start >> starts; echo "bad token $API_TOKEN" >&2; exit 7`},
	}}, slog.New(slog.NewTextHandler(&log, nil)))
	for range 20 {
		if offered := set.Tools(t.Context()); offered != nil {
			t.Fatalf("it offers %v", offered)
		}
	}
	set.Close()
	starts, _ := os.ReadFile(filepath.Join(dir, "starts"))
	if string(starts) != "start\nstart\n" || !strings.Contains(log.String(), "status 7, saying: bad token ***") {
		t.Errorf("it started %q, and the log says %s", starts, log.String())
	}
}

func TestCloseEndsAServerThatNeverAnswers(t *testing.T) {
	set := New([]Server{{Name: "mute", Command: []string{"sleep", "600"}}}, slog.New(slog.DiscardHandler))
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	set.Tools(ctx)
	began := time.Now()
	if set.Close(); time.Since(began) > startTimeout/2 {
		t.Errorf("closing took %s", time.Since(began))
	}
}
