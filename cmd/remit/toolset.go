package main

import (
	"context"
	"log/slog"

	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/tools/builtin"
)

// A toolset is the tools that a policy file gives a worker.
type toolset struct {
	tools []tools.Tool
	// more, if set, returns the tools of MCP servers.
	more func(context.Context) []tools.Tool
	// masked are the keys and tokens that those tools use.
	masked []string
	// close ends whatever the tools have started.
	close func()
}

// newToolset starts nothing, so it is cheap enough to call only for the tools' schemas.
func newToolset(_ config.Policy, _ *slog.Logger) (toolset, error) {
	return toolset{tools: builtin.Tools(), close: func() {}}, nil
}
