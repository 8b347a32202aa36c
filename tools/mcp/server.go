package mcp

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/remit-run/remit/internal/wakeup"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// progressEvery keeps a client that resets its timeout at each sign of progress from giving up.
const progressEvery = time.Second

// A Caller makes a client's call. It returns the text of the result, and whether that is a failure.
type Caller func(context.Context, tools.Request) (text string, failed bool)

// newServer offers some tools. A call of any other goes to the caller too, so that it is denied and recorded.
func newServer(offered []tools.Info, call Caller) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "remit", Version: "1"}, nil)
	handle := func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		defer reportProgress(ctx, req)()
		request := tools.Request{Tool: jobctx.ToolName(req.Params.Name), Params: req.Params.Arguments, ByModel: true}
		text, failed := call(ctx, request)
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}, IsError: failed}, nil
	}
	for _, tool := range offered {
		schema := *tool.Schema
		schema.Type, schema.Types = "object", nil
		if schema.Properties == nil {
			schema.Properties = map[string]*jsonschema.Schema{}
		}
		server.AddTool(&sdk.Tool{Name: string(tool.Name), Description: tool.Description, InputSchema: &schema}, handle)
	}
	server.AddReceivingMiddleware(func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if toolCall, ok := req.(*sdk.CallToolRequest); ok && !slices.ContainsFunc(offered, func(t tools.Info) bool {
				return string(t.Name) == toolCall.Params.Name
			}) {
				return handle(ctx, toolCall)
			}
			return next(ctx, method, req)
		}
	})
	return server
}

// reportProgress tells a client that asked for it that its call is still under way, until stop is called.
func reportProgress(ctx context.Context, req *sdk.CallToolRequest) (stop func()) {
	token := req.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	running, end := context.WithCancel(ctx)
	var reporting sync.WaitGroup
	reporting.Go(func() {
		for beat := 1.0; wakeup.Sleep(running, progressEvery); beat++ {
			_ = req.Session.NotifyProgress(ctx, &sdk.ProgressNotificationParams{ // a client that has gone needs none
				ProgressToken: token, Progress: beat, Message: "it is running, or waits for a person's approval",
			})
		}
	})
	return func() {
		end()
		reporting.Wait()
	}
}

// Handler serves tools over MCP's streamable HTTP. Whoever mounts it must check who is calling.
func Handler(offered []tools.Info, call Caller) http.Handler {
	server := newServer(offered, call)
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server },
		&sdk.StreamableHTTPOptions{Stateless: true})
}

// describe words a result for a client's model.
func describe(r tools.Result) (text string, failed bool) {
	switch {
	case r.Reason == "":
		return r.Output, false
	case r.Slip != "":
		return "Error: " + r.Slip + ". The call did not run.", true
	case r.Refused():
		return "Denied: " + r.Error, true
	}
	return strings.TrimSpace("Error: " + r.Error + "\n" + r.Output), true
}
