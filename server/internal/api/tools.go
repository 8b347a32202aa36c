package api

import (
	"context"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/server/internal/service"
)

type toolRequest struct {
	Name string `path:"name"`
	Body resource.ToolRequest
}

func (a *API) toolRoutes() {
	s := a.service
	listing(a, service.ReadTools, "list-tools", "GET /tools", "List the built tools",
		s.Tools, func(tool resource.BuiltTool) string { return tool.Name })
	handle(a, service.AddTool, "add-tool", "PUT /tools/{name}", "Store a build's artifact, or an archive, as a tool",
		func(ctx context.Context, by service.Caller, in *toolRequest) (resource.BuiltTool, error) {
			return s.AddTool(ctx, by, in.Name, in.Body)
		}, option{body: routinesBody})
	handleRaw(a, service.RemoveTool, "remove-tool", "DELETE /tools/{name}", "Remove a built tool",
		removing(s.RemoveTool))
}
