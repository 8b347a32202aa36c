package client

import (
	"context"

	"github.com/remit-run/remit/internal/resource"
)

type (
	// A BuiltTool is one version of a stored tool.
	BuiltTool = resource.BuiltTool
	// A ToolRequest stores a tool, from a build's artifact or from an archive in the same form.
	ToolRequest = resource.ToolRequest
)

// Tools returns the built tools that a new job would have, by name.
func (c *Client) Tools(ctx context.Context) ([]BuiltTool, error) {
	return all[BuiltTool](ctx, c, get("tools"))
}

// AddTool stores the tool built.NAME, for the jobs that are made from now on.
func (c *Client) AddTool(ctx context.Context, name string, req ToolRequest) (BuiltTool, error) {
	return call[BuiltTool](ctx, c, put("tools", name).sending(req))
}

// RemoveTool takes a built tool from the jobs that are made from now on.
func (c *Client) RemoveTool(ctx context.Context, name string) error {
	return c.send(ctx, del("tools", name))
}
