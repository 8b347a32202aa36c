package mcp

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestProbeReachesAServerWhoseListMayBeCached(t *testing.T) {
	var calls, lists atomic.Int32
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
	addCounter(server, "count", &calls)
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			result, err := next(ctx, method, req)
			if list, ok := result.(*sdk.ListToolsResult); ok {
				lists.Add(1)
				list.TTLMs = int(time.Hour.Milliseconds())
			}
			return result, err
		}
	})
	web := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server },
		&sdk.StreamableHTTPOptions{Stateless: true}))
	defer web.Close()
	set := New([]Server{{Name: "web", URL: web.URL}}, slog.New(slog.DiscardHandler))
	defer set.Close()
	set.Tools(t.Context())
	before := lists.Load()
	set.links[0].connection().suspect.Store(true)
	if _, err := set.links[0].working(t.Context()); err != nil || lists.Load() == before {
		t.Errorf("the probe did not reach the server: %v", err)
	}
}
