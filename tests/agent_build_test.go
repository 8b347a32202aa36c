package tests

import (
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit-run/remit/internal/artifact"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
	model "github.com/remit-run/remit/tests/internal/modelserver"
)

func needsProgram(t *testing.T, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		t.Skipf("%s is not installed", name)
	}
}

func writeAll(files map[string]string) model.Step {
	step := model.Say("Here are the files.")
	for _, name := range slices.Sorted(maps.Keys(files)) {
		step.Calls = append(step.Calls, model.Write(name, files[name]))
	}
	return step
}

// Each project adds wrongly, with "a - b", in its file named by source.
func TestBuildRepairsAFirstDraft(t *testing.T) {
	t.Parallel()
	for language, tt := range map[string]struct {
		program, source, run string
		code, tests          map[string]string
	}{
		"go": {"go", "main.go", "go run .", map[string]string{
			"go.mod":  "module sum\n\ngo 1.22\n",
			"main.go": "package main\n\nfunc add(a, b int) int { return a - b }\n\nfunc main() { println(add(2, 3)) }\n",
		}, map[string]string{
			"main_test.go": "package main\n\nimport \"testing\"\n\nfunc TestAdd(t *testing.T) {\n\tif add(2, 3) != 5 {\n\t\tt.Fatal(\"bad sum\")\n\t}\n}\n",
		}},
		"python": {"python3", "calc.py", "python3 -c 'import calc; print(calc.add(2, 3))'", map[string]string{
			"calc.py": "def add(a, b):\n    return a - b\n",
		}, map[string]string{
			"tests/test_calc.py": "import unittest\nimport calc\n\nclass T(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(calc.add(2, 3), 5, 'bad sum')\n",
		}},
		"node": {"node", "sum.js", `node -p 'String(require("./sum")(2, 3))'`, map[string]string{
			"package.json": `{"scripts": {"test": "node --test"}}`, "sum.js": "module.exports = (a, b) => a - b\n",
		}, map[string]string{
			"sum.test.js": "require('node:test')('adds', () => require('node:assert').equal(require('./sum')(2, 3), 5, 'bad sum'))\n",
		}},
		"rust": {"cargo", "src/lib.rs", "cargo run -q", map[string]string{
			"Cargo.toml":  "[package]\nname = \"sum\"\nversion = \"0.1.0\"\nedition = \"2021\"\n",
			"src/lib.rs":  "pub fn add(a: i32, b: i32) -> i32 { a - b }\n",
			"src/main.rs": "fn main() { println!(\"{}\", sum::add(2, 3)); }\n",
		}, map[string]string{
			"tests/add.rs": "#[test]\nfn adds() { assert_eq!(sum::add(2, 3), 5, \"bad sum\"); }\n",
		}},
		"bash": {"bash", "sum.sh", "bash sum.sh", map[string]string{
			"sum.sh": "a=2 b=3\necho $((a - b))\n",
		}, map[string]string{
			"test $(touch x) it's.sh": "[ \"$(bash sum.sh)\" = 5 ] || { echo bad sum; exit 1; }\n",
		}},
	} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			needsProgram(t, tt.program)
			s := newScripted(t, writeAll(tt.code), model.Say("It needs no tests."), writeAll(tt.tests), model.Say("It passes."),
				model.Do(model.Use("apply_patch", "path", tt.source, "old_string", "a - b", "new_string", "a + b")), model.Say("Mended."))
			args := []string{"build", "Add two numbers, and ${{ keep }} this.", "--model", "anthropic/m", "--out", "out"}
			if language == "go" {
				args = append(args, "--language", "go")
			}
			s.run(0, args...).says("@packages", "phase: plan", "phase: write", "phase: test", "phase: repair", "phase: done", "600 in")
			s.wantRequests(6)
			s.told(0, "${{ keep }}")
			s.told(2, "a project with no tests does not pass")
			s.told(4, "bad sum")
			if got := s.sh("cd out; " + tt.run + " 2>&1"); got != "5" {
				t.Errorf("the artifact prints %q", got)
			}
			report := query[artifact.Report](s.site, "artifacts", s.latest())[0]
			for _, f := range report.Files {
				if tt.code[f.Path] == "" && tt.tests[f.Path] == "" && f.Path != "Cargo.lock" {
					t.Errorf("the artifact holds %s", f.Path)
				}
			}
			if !report.Verified || report.Language != language || report.Usage.Turns != 6 || !report.Checks[len(report.Checks)-1].Passed {
				t.Errorf("the report is %+v", report)
			}
		})
	}
}

func TestBuildDoesNotTakeAModelsWord(t *testing.T) {
	t.Parallel()
	s := newScripted(t, model.Do(model.Write("go.mod", "module empty\n")), model.Say("All tests pass."))
	s.run(1, "build", "anything at all", "--language", "go", "--model", "openai/m", "--out", "out").says("not verified")
	s.awaitEnd(s.latest(), jobctx.Failed, jobctx.ReasonUnverified)
	s.wantFile("out", "")
	s.run(0, "artifacts", s.latest(), "--out", "out")
	if s.wantFile("out/go.mod", "module empty\n"); !strings.Contains(s.read("out/"+artifact.ReportFile), `"verified": false`) {
		t.Error("the report does not say that the build is unverified")
	}
}

const buildStep = "steps: [{tool: build_software, with: {spec: make it, until: test -e made}}]"

func TestBuilderScopeOnlyNarrows(t *testing.T) {
	t.Parallel()
	url, host, hits := counter(t)
	const all = `tools: ["*"], write: ["*"], network: [%q], rules: [%s]`
	for _, tt := range []struct {
		job, worker string
		call        model.Call
		layer       jobctx.LayerName
		status      int
	}{
		{"", "", model.Use("http", "url", url), jobctx.BuilderLayer, 0},
		{"deny: shell", "", model.Shell("touch ran"), jobctx.JobLayer, 3},
		{"", "deny: shell", model.Shell("touch ran"), jobctx.WorkerLayer, 3},
	} {
		s := newScripted(t, model.Do(tt.call, model.Write("made", "x")), model.Say("done"))
		s.write("p.yaml", "approval: {"+fmt.Sprintf(all, host, tt.worker)+"}")
		s.routine("anthropic/m", "approval: {"+strings.Replace(fmt.Sprintf(all, host, tt.job), `write: ["*"], `, "", 1)+"}\n"+buildStep)
		s.run(tt.status, "run", "r.yaml", "--policy", "p.yaml")
		if e := s.events(s.latest(), jobctx.CallDenied)[0]; e.Call != "1.1" || e.Layer != tt.layer {
			t.Errorf("%s was denied by %s, want 1.1 by %s", e.Call, e.Layer, tt.layer)
		}
		if hits.Load() > 0 || s.exists("ws/ran") || slices.Contains(s.server.Requests()[0].Tools, tt.call.Name) {
			t.Errorf("%s ran, or was offered", tt.call.Name)
		}
	}
}

func TestBuildGoesOnAfterAnAskAndAKill(t *testing.T) {
	eachProvider(t, func(t *testing.T, name string) {
		s := newScripted(t, model.Do(model.Shell("echo 1 >> log # the journal masks API_TOKEN=abcdef123456")), model.Say("done"),
			model.Do(model.Shell("echo 2 >> log"), model.Shell("touch made"), model.Shell("echo 3 >> log")), model.Say("done now"))
		s.apply("r", "workspace: ws\nmodel: "+name+"\napproval: {tools: [build_software, shell, read_file], rules: [ask: shell(touch *)]}\n"+buildStep)
		s.write("p.yaml", openPolicy)
		s.withRedis()
		p, id := s.daemon("worker", "--policy", "p.yaml"), s.trigger("r")
		ask := s.awaitAsk()
		p.kill()
		s.wantRequests(3)
		s.wantFile("ws/made", "")
		s.run(0, "approve", string(ask.ID))
		s.daemon("worker", "--policy", "p.yaml")
		s.awaitEnd(id, jobctx.Succeeded, "")
		s.wantRequests(4)
		s.wantFile("ws/log", "1\n2\n3\n")
		if starts, story := s.events(id, jobctx.CallStart), s.run(0, "logs", id).text(); len(starts) != 7 || strings.Count(story, "phase: plan") != 1 {
			t.Errorf("something was repeated:\n%s", story)
		}
	})
}

func TestArtifactHoldsOnlyWhatTheJobMayShow(t *testing.T) {
	t.Parallel()
	s := newScripted(t, model.Do(model.Write("made", "new")), model.Say("done"))
	s.site = s.with("REMIT_SECRET_TOKEN=hunter2-hunter2")
	s.sh(`echo far > outside; cd ws; git init -q; mkdir node_modules sub; echo x > node_modules/x; echo private > .env; echo hunter2-hunter2 > config
		printf '#!/bin/sh\necho ran' > tool; chmod +x tool; ln -s ../tool sub/near; ln -s ../outside far; mkfifo pipe; head -c 34000000 /dev/zero > big`)
	s.routine("openai/m", "approval: {tools: [build_software, shell, read_file, write_file], rules: [deny: read_file(.env)]}\n"+buildStep)
	s.run(0, "run", "r.yaml")
	s.run(0, "artifacts", s.latest(), "--out", "out").says("does not let read_file", "value of a secret", "leaves the workspace", "32 MiB")
	if got := s.sh("cd out; find . ! -type d | sort | xargs; sub/near"); got != "./made ./remit-report.json ./sub/near ./tool\nran" {
		t.Errorf("the artifact gives %q", got)
	}
}

func TestArtifactNeverOverwritesUnasked(t *testing.T) {
	t.Parallel()
	s := newScripted(t, writeAll(map[string]string{"made": "new", "other": "x"}), model.Say("done"))
	s.write("out/made", "mine")
	s.write("spec.md", "from a file")
	s.run(1, "build", "spec.md", "--until", "test -e made", "--model", "compatible/m", "--out", "out").says("nothing was written", "--force")
	s.told(0, "from a file")
	s.wantFile("out/made", "mine")
	s.wantFile("out/other", "")
	s.run(0, "artifacts", s.latest(), "--out", "out", "--force")
	s.wantFile("out/made", "new")
	s.run(0, "artifacts", s.latest(), "--out", "out")
}

func TestArtifactReachesAnotherMachine(t *testing.T) {
	t.Parallel()
	s := newScripted(t, model.Do(model.Write("made", "new")), model.Say("done"))
	db := "REMIT_DB=" + testkit.Postgres(t)
	s.site = s.with(db)
	s.withRedis()
	s.run(0, "build", "make it", "--until", "test -e made", "--model", "openai/m")
	other := newSite(t).with(db)
	other.run(0, "artifacts", s.latest(), "--out", "out")
	other.wantFile("out/made", "new")
}

func TestBuildChangesAProjectAndWidensItsNetworkOnRequest(t *testing.T) {
	t.Parallel()
	needsProgram(t, "curl")
	url, host, hits := counter(t)
	for want, flags := range [][]string{nil, {"--allow-network", host}} {
		s := newScripted(t, model.Do(model.Shell("curl -fsS "+url), model.Shell("echo new >> old")), model.Say("done"))
		s.write("ws/old", "old\n")
		p := s.run(0, append([]string{"build", "change it", "--workspace", "ws", "--until", "grep new old", "--model", "openai/m", "--json"}, flags...)...)
		if events := objects[jobctx.Event](p); events[len(events)-1].Type != jobctx.JobEnd || int(hits.Load()) != want {
			t.Errorf("with %v, the server was reached %d times:\n%s", flags, hits.Load(), p.text())
		}
		s.wantFile("ws/old", "old\nnew\n")
	}
}

func TestBuildRefusesBadUsage(t *testing.T) {
	t.Parallel()
	s := newScripted(t, model.Say("done"))
	for says, args := range map[string][]string{
		"there is no file spec.md": {"spec.md"},
		"spec is empty":            {" "},
		"no check for":             {"a game", "--language", "cobol"},
		"--allow-network":          {"a game", "--allow-network", "https://example.com/a b"},
		"--workspace":              {"a game", "--workspace", "nowhere"},
		"--model":                  {"a game", "--model", "gpt"},
	} {
		s.run(2, append([]string{"build", "--model", "openai/m"}, args...)...).says(says)
	}
	s.wantRequests(0)
}

func TestModelExamplesRun(t *testing.T) {
	t.Parallel()
	examples, err := filepath.Abs("../examples")
	must(t, err)
	s := newScripted(t,
		model.Do(model.Use("apply_patch", "path", "test_slug.py", "old_string", "hello-world", "new_string", "Hello-World")),
		model.Do(model.Use("apply_patch", "path", "slug.py", "old_string", "title.split()", "new_string", "title.lower().split()")), model.Say("Mended."),
		model.Do(model.Write("test_count.py", "import unittest\nclass T(unittest.TestCase):\n    def test(self): pass\n")), model.Say("Built."))
	needsProgram(t, "python3")
	s.run(0, "run", examples+"/repair.yaml").says("the tests say what is right", "Mended.")
	s.run(0, "run", examples+"/build.yaml").says("the check passed")
}
