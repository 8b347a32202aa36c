package tests

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
	model "github.com/remit-run/remit/tests/internal/modelserver"
)

// nodeScript returns the path of a script among the npm packages that tests/node/package.json lists.
func nodeScript(t *testing.T, name string) string {
	t.Helper()
	needsProgram(t, "node")
	path, err := filepath.Abs(filepath.Join(cmp.Or(os.Getenv("REMIT_TEST_NODE_MODULES"), "node/node_modules"), name))
	must(t, err)
	if _, err := os.Stat(path); err != nil {
		t.Skipf("%s is not installed; run npm install --prefix tests/node", name)
	}
	return path
}

const aimockFixtures = `{"fixtures": [
  {"match": {"userMessage": "copy", "sequenceIndex": 0}, "response": {"error": {"message": "slow down", "type": "rate_limit_error"}, "status": 429}},
  {"match": {"toolResultContains": "the cargo"}, "response": {"content": "I read the cargo."}},
  {"match": {"userMessage": "copy", "hasToolResult": false}, "response": {"reasoning": "Two calls will do.", "toolCalls": [
    {"name": "write_file", "arguments": "{\"path\":\"made\",\"content\":\"the cargo\"}"},
    {"name": "read_file", "arguments": "{\"path\":\"made\"}"}]}}
]}`

func TestClientsAgainstAimock(t *testing.T) {
	eachProvider(t, func(t *testing.T, name string) {
		script := nodeScript(t, "@copilotkit/aimock/dist/cli.js")
		s := newSite(t)
		s.write("fixtures.json", aimockFixtures)
		s.write("r.yaml", "workspace: ws\nmodel: "+name+"\napproval: {tools: [agent, read_file, write_file]}\nsteps: [{agent: copy}]")
		mock := func(flags ...string) *site {
			address, err := testkit.FreeAddr()
			must(t, err)
			host, port, _ := net.SplitHostPort(address)
			s.launch(s.command("node", append([]string{script, "--strict", "-h", host, "-p", port, "-f", "fixtures.json"}, flags...)...)).awaitText("listening")
			return s.with(model.Env("http://" + address)...)
		}
		for _, fault := range []string{"--chaos-malformed", "--chaos-disconnect", "--chaos-drop"} {
			p := mock(fault, "1").start("run", "r.yaml")
			p.awaitText("trying again")
			p.signal(syscall.SIGINT)
			p.exits(1)
			s.wantFile("ws/made", "")
		}
		mock().run(0, "run", "r.yaml").says("slow down", "I read the cargo.")
		s.wantFile("ws/made", "the cargo")
	})
}

// withFilesystemServer writes p.yaml, whose server "fs" serves the folder "shared" and notes its process id and environment.
func withFilesystemServer(s *site) {
	s.write("shared/note", "a shared note")
	s.write("server.sh", fmt.Sprintf("#!/bin/sh\necho $$ >> pids; env > env\nexec node %q shared\n", nodeScript(s.t, "@modelcontextprotocol/server-filesystem/dist/index.js")))
	s.write("p.yaml", openPolicy+"\nmcp: {fs: {command: ./server.sh, env: {GIVEN: by the policy}}}")
}

func serverPIDs(s *site) (pids []int) {
	for _, text := range strings.Fields(s.read("pids")) {
		pid, err := strconv.Atoi(text)
		must(s.t, err)
		pids = append(pids, pid)
	}
	return pids
}

func awaitGone(t *testing.T, pid int) {
	testkit.Await(t, "the end of the MCP server", func() bool { return syscall.Kill(pid, 0) != nil })
}

func TestMCPAgainstTheFilesystemServer(t *testing.T) {
	t.Parallel()
	s := newScripted(t,
		model.Do(model.Use("mcp__fs__read_text_file", "path", "note"), model.Use("mcp__fs__read_text_file", "path", "absent")),
		model.Do(model.Use("mcp__fs__write_file", "path", "made", "content", "by MCP")), model.Say("done"))
	withFilesystemServer(s.site)

	s.write("hint.yaml", "approval: {autonomy: autonomous}\nsteps: [{tool: mcp.fs.read_text_file, with: {path: note}}]")
	if p := s.run(3, "run", "hint.yaml", "--policy", "p.yaml"); strings.Contains(p.text(), "a shared note") {
		t.Error("a read-only hint let a call through")
	}
	if env := s.read("env"); !strings.Contains(env, "GIVEN=by the policy") || strings.Contains(env, model.Key) || strings.Contains(env, "REMIT_") {
		t.Errorf("the server's environment is:\n%s", env)
	}

	s.routine("anthropic/m", `approval: {tools: [agent, "mcp.fs.*", mcp.fs.read_text_file]}`+"\nsteps: [{agent: go}]")
	s.run(4, "run", "r.yaml", "--policy", "p.yaml", "--no-wait").says("untrusted content")
	s.told(1, "a shared note", "ENOENT")
	s.wantFile("shared/made", "")
	s.run(0, "approve", string(s.awaitAsk().ID))
	s.run(0, "continue", s.latest())
	s.wantFile("shared/made", "by MCP")
	for _, pid := range serverPIDs(s.site) {
		if syscall.Kill(pid, 0) == nil {
			t.Errorf("the server %d outlived its worker", pid)
		}
	}
}

func TestDeadMCPServerFailsTheCallAndIsRestarted(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	withFilesystemServer(s)
	s.sh("mkfifo shared/pipe")
	s.apply("r", "inputs: {file: note}\napproval: {tools: [mcp.fs.read_text_file]}\nsteps: [{tool: mcp.fs.read_text_file, with: {path: '${{ inputs.file }}'}}]")
	s.apply("brief", "approval: {tools: [mcp.fs.read_text_file]}\nsteps: [{tool: mcp.fs.read_text_file, with: {path: note}, timeout: 200ms}]")
	s.withRedis()
	p := s.daemon("worker", "--policy", "p.yaml")
	id := s.trigger("r", "--input", "file=pipe")
	var pipe *os.File
	testkit.Await(t, "the server to read the pipe", func() bool {
		pipe, _ = os.OpenFile(s.path("shared/pipe"), os.O_WRONLY|syscall.O_NONBLOCK, 0)
		return pipe != nil
	})
	defer func() { _ = pipe.Close() }()
	must(t, syscall.Kill(serverPIDs(s)[0], syscall.SIGKILL))
	if job := s.awaitEnd(id, jobctx.Failed, jobctx.ReasonToolError); !strings.Contains(job.Detail, "exited with status 137") {
		t.Errorf("the job says: %s", job.Detail)
	}
	s.awaitEnd(s.trigger("r"), jobctx.Succeeded, "")

	must(t, syscall.Kill(serverPIDs(s)[1], syscall.SIGSTOP))
	s.awaitEnd(s.trigger("brief"), jobctx.Failed, jobctx.ReasonTimeout)
	s.awaitEnd(s.trigger("r"), jobctx.Succeeded, "")
	awaitGone(t, serverPIDs(s)[1])

	p.kill()
	awaitGone(t, serverPIDs(s)[2])
}
