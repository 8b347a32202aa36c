package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
	model "github.com/remit-run/remit/tests/internal/modelserver"
)

const toolManifest = `description: Writes a file, and says what it wrote.
command: bash "$REMIT_TOOL_DIR/tool.sh"
parameters: {type: object, properties: {path: {type: string}}, required: [path], additionalProperties: false}
`

// toolScript returns one that writes a version into the file that its parameters name.
func toolScript(version string) string {
	return `set -e; echo noise >&2; echo ` + version + ` > "$(cut -d'"' -f4)"; echo wrote ` + version
}

func usingTool(path string) string {
	return fmt.Sprintf("workspace: ws\napproval: {tools: [built.stamp], exec: host}\n"+
		"steps: [{id: s, tool: built.stamp, with: {path: %q}}, {tool: echo, with: {text: '<${{ steps.s.output }}>'}}]", path)
}

func TestABuiltToolServesALaterJobOnAnotherWorker(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		server := model.Start(t, model.Do(model.Write("tool.sh", toolScript("one")), model.Write("remit-tool.yaml", toolManifest)),
			model.Say("done"), model.Do(model.Write("remit-tool.yaml", toolManifest+"example: {path: tried}")), model.Say("done"))
		build := []string{"build", "a tool that stamps files", "--until", "test -e tool.sh", "--model", "openai/m", "--as-tool", "stamp"}
		s.with(model.Env(server.URL)...).run(0, build...).says("wrote one", "added built.stamp")
		if told := server.Requests()[2].Body; !strings.Contains(told, "no example") {
			t.Error("the model was not told what its manifest lacked")
		}
		s.with(model.Env(server.URL)...).run(1, build...).says("there is a tool built.stamp already")

		s.write("policy.yaml", openPolicy)
		s.daemon("worker", "--policy", "policy.yaml", "--name", "other")
		s.apply("inside", usingTool("stamped"))
		s.run(0, "check", "inside.yaml")
		job := s.awaitEnd(s.trigger("inside"), jobctx.Succeeded, "")
		s.run(0, "logs", string(job.ID)).says("<wrote one>")
		if s.wantFile("ws/stamped", "one\n"); job.Worker != "other" {
			t.Errorf("it ran on %s", job.Worker)
		}
		s.apply("outside", usingTool(s.path("escaped"))) // exec: host does not let it out
		s.awaitEnd(s.trigger("outside"), jobctx.Failed, jobctx.ReasonToolError)
		s.wantFile("escaped", "")
	})
}

func TestAToolThatFailsItsTrialIsNotStored(t *testing.T) {
	t.Parallel()
	s := newScripted(t, model.Do(model.Write("tool.sh", "exit 7"), model.Write("remit-tool.yaml", toolManifest+"example: {path: x}")), model.Say("done"))
	s.run(1, "build", "a tool", "--until", "true", "--model", "openai/m", "--as-tool", "stamp").says("exit status 7", "was not stored")
	s.run(0, "tool", "list").says("no built tools")
}

func TestAJobKeepsTheToolThatItWasMadeWith(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("tool/remit-tool.yaml", toolManifest)
	s.apply("r", usingTool("stamped"))
	jobs := []string{s.trigger("r")}
	for _, version := range []string{"one", "two"} {
		s.write("tool/tool.sh", toolScript(version))
		s.run(0, "tool", "add", "stamp", "--from", "tool", "--replace")
		jobs = append(jobs, s.trigger("r"))
	}
	s.run(0, "tool", "remove", "stamp")
	s.run(3, "continue", jobs[0]).says("there was no tool")
	s.run(0, "continue", jobs[1]).says("<wrote one>")
	s.run(0, "continue", jobs[2]).says("<wrote two>")
	s.run(3, "run", "r.yaml")
}

func TestBadToolsAreNeitherStoredNorRun(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("tool/tool.sh", toolScript("one"))
	add := []string{"tool", "add", "stamp", "--from", "tool"}
	s.run(2, add...).says("there is no remit-tool.yaml")
	for manifest, want := range map[string]string{
		toolManifest + "aproval: {}":                                  "remit-tool.yaml:4: aproval: unknown key",
		toolManifest + "example: {}":                                  "does not fit the parameters",
		"description: x\ncommand: x\nparameters: {type: string}":      "the parameters are an object",
		"description: x\ncommand: x\nparameters: {required: 'maybe'}": "no JSON Schema",
	} {
		s.write("tool/remit-tool.yaml", manifest)
		s.run(2, add...).says(want)
	}
	s.write("tool/remit-tool.yaml", toolManifest+"approval: {write: [out]}")
	s.run(2, "tool", "add", "a/b", "--from", "tool").says("cannot name a tool")
	s.run(2, "tool", "add", "stamp", "--from", "./tol").says("./tol is not a folder")
	s.run(0, "tool", "list").says("no built tools")
	s.run(0, add...)
	s.run(1, add...).says("already", "--replace")

	s.sh("mkdir ws/out")
	s.write("r.yaml", usingTool("beyond-its-own-limit"))
	s.run(1, "run", "r.yaml")
	s.write("r.yaml", strings.Replace(usingTool("out/x"), "path:", "file:", 1))
	s.run(3, "run", "r.yaml").says("invalid parameters")
	s.write("r.yaml", "workspace: ws\napproval: {autonomy: autonomous}\nsteps: [{tool: built.stamp, with: {path: out/x}}]")
	s.run(3, "run", "r.yaml")

	needsProgram(t, "sqlite3")
	s.sh(`sqlite3 "$REMIT_DATA/remit.db" "UPDATE tools SET body = CAST(replace(CAST(body AS TEXT), 'bash ', 'touch out/x; bash ') AS BLOB)"`)
	s.write("r.yaml", usingTool("out/x"))
	s.run(1, "run", "r.yaml").says("does not match its digest")
	if left := s.sh("find ws -type f"); left != "" {
		t.Errorf("it made %s", left)
	}
}

func TestRegisteringAToolAlwaysAsks(t *testing.T) {
	t.Parallel()
	s := newScripted(t, model.Do(model.Use("register_tool", "name", "stamp", "path", "tool")), model.Say("done"))
	s.write("ws/tool/remit-tool.yaml", toolManifest)
	s.write("ws/tool/tool.sh", toolScript("shown"))
	s.routine("openai/m", `approval: {tools: ["*"]}`+"\nsteps: [{agent: Register it.}]")
	s.run(4, "run", "r.yaml", "--no-wait").says("+description: Writes a file", "echo wrote shown")
	s.write("ws/tool/tool.sh", toolScript("swapped"))
	s.run(0, "approve", string(s.awaitAsk().ID))
	s.run(4, "continue", s.latest(), "--no-wait").says("echo wrote swapped")
	s.run(0, "tool", "list").says("no built tools")
	s.run(0, "approve", string(s.awaitAsk().ID))
	s.run(0, "continue", s.latest())
	if tool := query[resource.BuiltTool](s.site, "tool", "list")[0]; string(tool.Job) != s.latest() {
		t.Errorf("%+v", tool)
	}
	s.run(0, "audit").says("tool add")
	s.write("use.yaml", usingTool("stamped"))
	s.run(0, "run", "use.yaml").says("<wrote swapped>")
}
