package agent

import (
	"fmt"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

var claudeCode = adapter{
	program: tools.Program{Name: "claude", Least: "2.1.358", Install: "npm install -g @anthropic-ai/claude-code"},
	api: api{
		providers: []string{"anthropic"}, base: "https://api.anthropic.com", path: "/v1/messages",
		keyHeader: "X-Api-Key", outputLimit: "max_tokens",
	},
	launch: func(s setup) tools.Launch {
		args := []string{
			"--print", "--bare", "--model", s.model, "--append-system-prompt-file", "instructions.md",
			"--tools", "", "--setting-sources", "", "--disable-slash-commands",
			"--strict-mcp-config", "--mcp-config", "mcp.json", "--allowedTools", "mcp__remit",
			"--permission-mode", "dontAsk",
		}
		if s.effort != "" {
			args = append(args, "--effort", s.effort)
		}
		if s.resume {
			args = append(args, "--continue")
		}
		const servers = `{"mcpServers": {"remit": {"type": "http", "url": %q, "headers": {"Authorization": %q}}}}`
		return tools.Launch{
			Args: args,
			Files: map[string]string{
				"instructions.md": s.instructions, "mcp.json": fmt.Sprintf(servers, s.url+toolsPath, "Bearer "+s.token),
			},
			Env: jobctx.Vars{
				"ANTHROPIC_BASE_URL": s.url, "ANTHROPIC_API_KEY": s.token,
				"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
				"ENABLE_TOOL_SEARCH":                       "false",
				// a day, in milliseconds: the gate keeps the time
				"MCP_TOOL_TIMEOUT": "86400000",
			},
		}
	},
}
