package tests

import (
	"fmt"
	"io"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

const connectionFile = `workspace: ws
env: {WHO: the client}
approval: {tools: [read_file], rules: [{allow: shell(echo *)}, {allow: shell(sleep *)}, {ask: shell(touch *)}]}`

func TestTheTypeScriptClientUsesRemitMCP(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	script, err := filepath.Abs("node/client.mjs")
	must(t, err)
	modules := filepath.Dir(filepath.Dir(nodeScript(t, "@modelcontextprotocol/sdk")))
	s.write("c.yaml", connectionFile)
	client := s.launch(s.command("node", script, modules, `[
		{"name": "shell", "arguments": {"command": "echo hello $WHO"}},
		{"name": "write_file", "arguments": {"path": "denied", "content": "x"}},
		{"name": "read_file", "arguments": {"file": "x"}},
		{"name": "shell", "arguments": {"command": "touch approved"}}]`, binary, "mcp", "c.yaml"))
	ask := s.awaitAsk()
	client.awaitText("progress 4") // past the client's own patience
	s.wantFile("ws/approved", "")
	s.run(0, "approve", string(ask.ID))
	client.exits(0).says("tools: echo read_file shell time\n", "ok: hello the client", "failed: Denied: the job layer denied write_file", "failed: Error: invalid parameters")
	if s.wantFile("ws/denied", ""); !s.exists("ws/approved") {
		t.Error("the approved call did not run")
	}
	s.awaitEnd(string(ask.Job), jobctx.Succeeded, "")
	s.run(0, "logs", string(ask.Job)).says("[1.1] shell echo hello", "[1.2] write_file", "[1.4] shell touch approved")
}

// A connection is a client that writes its own lines.
type connection struct {
	*process
	in io.WriteCloser
}

func (s *site) connect() connection {
	s.write("c.yaml", connectionFile)
	cmd := s.command(binary, "mcp", "c.yaml")
	in, err := cmd.StdinPipe()
	must(s.t, err)
	c := connection{s.launch(cmd), in}
	c.send(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`)
	c.awaitText("serverInfo")
	c.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c
}

func (c connection) send(line string) {
	_, err := fmt.Fprintln(c.in, line)
	must(c.t, err)
}

func (c connection) shell(id int, command string) {
	c.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"shell","arguments":{"command":%q}}}`, id, command))
}

func TestAnMCPClientThatLeavesLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	for how, leave := range map[string]func(*site, connection){
		"its input ends": func(_ *site, c connection) { must(t, c.in.Close()) },
		"SIGTERM":        func(_ *site, c connection) { c.signal(syscall.SIGTERM) },
		"kill -9":        func(s *site, c connection) { c.kill(); s.serve() },
	} {
		for _, command := range []string{"touch made", "echo x > began; sleep 600; echo x > made"} {
			t.Run(how+", "+command[:4], func(t *testing.T) {
				t.Parallel()
				s := newSite(t)
				c := s.connect()
				c.shell(1, command)
				testkit.Await(t, "the call", func() bool { return s.exists("ws/began") || strings.Contains(c.text(), "waits for a person") })
				leave(s, c)
				s.awaitEnd(s.latest(), jobctx.Cancelled, jobctx.ReasonCancelled)
				c.wait()
				if s.wantFile("ws/made", ""); len(query[jobctx.Approval](s, "approvals")) > 0 {
					t.Error("an ask is still pending")
				}
			})
		}
	}
}

func TestAnMCPConnectionOutlastsBrokenAndCancelledRequests(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	c := s.connect()
	c.send(`{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{"name":"shell"`)
	c.awaitText("the line is not JSON")
	c.send(`{"hello": 1}`)
	c.awaitText("no JSON-RPC 2.0 message")
	cancel := func(id int) {
		c.send(fmt.Sprintf(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`, id))
	}
	c.shell(1, "touch withdrawn")
	withdrawn := s.awaitAsk()
	cancel(1)
	c.shell(2, "echo x > began; sleep 600")
	s.awaitFile("ws/began")
	s.run(1, "approve", string(withdrawn.ID))
	cancel(2)
	c.shell(3, "touch approved; echo $((6 * 7))th")
	s.run(0, "approve", string(s.awaitAsk().ID))
	c.awaitText(`"42th`)
	must(t, c.in.Close())
	if c.exits(0); s.exists("ws/withdrawn") {
		t.Error("a cancelled call ran when the job resumed")
	}
}

func TestWhereStopsOneCallOfAnMCPTool(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	withFilesystemServer(s)
	s.sh("mkdir shared/secrets")
	s.write("r.yaml", fmt.Sprintf(`approval:
  rules:
    - {allow: mcp.fs.write_file, where: {content: x}}
    - {deny: mcp.fs.write_file, where: {path: "*/secrets/*"}}
steps:
  - {tool: mcp.fs.write_file, with: {path: "%s/${{ item }}", content: x}, for_each: [secrets/key, open]}`, s.path("shared")))
	const rule = `deny: mcp.fs.write_file where {\"path\":\"*/secrets/*\"}`
	s.run(3, "check", "r.yaml", "--policy", "p.yaml").says(rule)
	s.run(3, "run", "r.yaml", "--policy", "p.yaml").says(rule).lacks("to permit it")
	s.wantFile("shared/secrets/key", "")
	s.wantFile("shared/open", "x")
	s.run(0, "explain", "r.yaml", "--policy", "p.yaml", "mcp.fs.write_file", `{"path": "a", "content": "y"}`).says("no rule allows it")
	s.run(0, "logs", s.latest(), "--json").says(`"where":{"path":"*/secrets/*"}`)
	s.run(0, "learn", "r").says(`    - allow: mcp.fs.write_file
      where: {"content": "x"}
    - deny: mcp.fs.write_file
      where: {"path": "*/secrets/*"}`)
}
