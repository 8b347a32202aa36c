package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/remit-run/remit/jobctx"
)

func loadPolicy(t *testing.T, text string) (Policy, error) {
	path := filepath.Join(t.TempDir(), "policy.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return LoadPolicy(path, testTools)
}

const wholePolicy = `
approval: {tools: ["*", mcp.files.read], write: [work], network: "*"}
models:
  anthropic: {key_env: MY_KEY}
  compatible: {url: "http://models.invalid/v1", key: 123}
mcp:
  files: {command: ./bin/server, args: [--port, 80], env: {A: 1}}
  remote: {url: "https://mcp.invalid/", headers: {X-Key: k}}
toolchains: /opt/go
`

func TestAWholePolicy(t *testing.T) {
	got, err := loadPolicy(t, wholePolicy)
	dir := filepath.Dir(got.File)
	want := Policy{
		File:     filepath.Join(dir, "policy.yaml"),
		Approval: &jobctx.Context{Tools: []jobctx.ToolName{"*", "mcp.files.read"}, Scopes: jobctx.Scopes{Write: []string{dir + "/work"}, Network: []string{"*"}}},
		Models:   map[Provider]ModelEndpoint{Anthropic: {KeyEnv: "MY_KEY"}, Compatible: {URL: "http://models.invalid/v1", Key: "123"}},
		MCP: map[string]MCPServer{
			"files":  {Command: []string{dir + "/bin/server", "--port", "80"}, Env: map[string]string{"A": "1"}},
			"remote": {URL: "https://mcp.invalid/", Headers: map[string]string{"X-Key": "k"}},
		},
		Toolchains: []string{"/opt/go"},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestPoliciesAsPeopleSaveAndTypeThem(t *testing.T) {
	const clean = "models:\n  anthropic: {key_env: K}\n  openai: {key: k}\napproval:\n  rules:\n    - deny: shell(rm 夜間 *)\n      reason: |\n        é\n        😀\n  write: [/srv]\n"
	want, err := loadPolicy(t, clean)
	if err != nil || want.Approval.Rules[0].Reason != "é\n😀" {
		t.Fatalf("got %+v, %v", want, err)
	}
	forms := savedForms(t, clean)
	forms["capitals"] = strings.NewReplacer("anthropic", "Anthropic", "openai", "OpenAI").Replace(clean)
	for form, text := range forms {
		got, err := loadPolicy(t, text)
		if got.File = want.File; err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %s, %v", form, asJSON(t, got), err)
		}
	}
}

func TestPolicyFaults(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing": "empty", "aproval: {}": "did you mean approval?", "models: {antropic: {}}": "did you mean anthropic?",
		"models: {openai: {key: hush, key_env: B}}": "either", "models: {openai: {key_env: sk-hush}}": "not the name", "models: {openai: {url: hush}}": "https://",
		"models: {openai: {}, OpenAI: {}}": "repeated",
		"mcp: {a: {}}":                     "either command or url", "mcp: {a.b: {command: x}}": "not a valid name", "mcp: {a: {command: npx -y x}}": "under args",
	} {
		if _, err := loadPolicy(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
