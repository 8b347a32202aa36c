package agent

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// codexSettings takes the model, the instructions, the effort's line, and the addresses of the model and the tools.
const codexSettings = `model = %s
developer_instructions = %s
%s
model_provider = "remit"
approval_policy = "never"
sandbox_mode = "read-only"
web_search = "disabled"

[model_providers.remit]
name = "remit"
base_url = %q
env_key = "REMIT_TOKEN"

[mcp_servers.remit]
url = %q
bearer_token_env_var = "REMIT_TOKEN"
required = true
default_tools_approval_mode = "approve"
tool_timeout_sec = 86400

[agents]
enabled = false

[features]
shell_tool = false
unified_exec = false
shell_snapshot = false
view_image = false
image_generation = false
apps = false
plugins = false
hooks = false
goals = false
sleep_tool = false
`

var codex = adapter{
	program: tools.Program{Name: "codex", Least: "0.177.0", Install: "npm install -g @openai/codex"},
	api: api{
		providers: []string{"openai", "compatible"}, base: "https://api.openai.com/v1", path: "/responses",
		keyHeader: "Authorization", keyPrefix: "Bearer ", outputLimit: "max_output_tokens",
	},
	launch: func(s setup) tools.Launch {
		args, effort := []string{"exec", "--skip-git-repo-check"}, ""
		if s.resume {
			args = append(args, "resume", "--last")
		}
		if s.effort != "" {
			effort = "model_reasoning_effort = " + tomlString(s.effort)
		}
		settings := fmt.Sprintf(codexSettings, tomlString(s.model), tomlString(s.instructions), effort, s.url,
			s.url+toolsPath)
		return tools.Launch{
			Args: append(args, "-"), Files: map[string]string{".codex/config.toml": settings},
			Env: jobctx.Vars{"REMIT_TOKEN": s.token},
		}
	},
}

// tomlString quotes text. TOML takes JSON's strings, but for DEL.
func tomlString(text string) string {
	quoted, _ := json.Marshal(text) // text always encodes
	return strings.ReplaceAll(string(quoted), "\x7f", `\u007f`)
}
