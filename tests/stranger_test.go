package tests

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

const echoRoutine = "steps: [{tool: echo, with: {text: hi}}]\n"

func TestAPolicyIsNotTakenForARoutine(t *testing.T) {
	s := newSite(t)
	s.write("hello.yaml", echoRoutine)
	for _, policy := range []string{openPolicy, "approval: {}\ntoolchains: [/opt]"} {
		s.write("policy.yaml", policy)
		for _, args := range [][]string{{"check", "policy.yaml"}, {"run", "policy.yaml"}, {"check", "."}, {"apply", "."}} {
			s.run(2, args...).says("policy.yaml:1", "a worker's policy", "remit check --policy", "out of folders")
		}
		s.run(0, "check", "--policy", "policy.yaml").says("is valid")
		s.run(0, "check", ".", "--policy", s.path("policy.yaml")).says("hello")
	}
	if stored := query[resource.Routine](s, "routines"); len(stored) != 0 {
		t.Errorf("a refused apply stored %v", stored)
	}
}

func TestCompletionOffersFilesOnlyWhereOneGoes(t *testing.T) {
	s := newSite(t)
	const none, files, folders = cobra.ShellCompDirectiveNoFileComp, cobra.ShellCompDirectiveDefault, cobra.ShellCompDirectiveFilterDirs
	for line, want := range map[string]cobra.ShellCompDirective{
		"build --language": none, "build --model": none, "token create --scope": none, "login --scope": none, "run --input": none,
		"trigger x --input": none, "serve --slots": none, "jobs --redis": none, "next": none, "worker": none, "secret set": none,
		"run": files, "apply": files, "build": files, "import crontab": files, "run --policy": files, "trigger x --batch": files, "jobs --db": files,
		"serve --routines": folders, "build --out": folders, "jobs --data": folders,
	} {
		got := s.run(0, append(strings.Fields("__complete "+line), "")...).stdout.String()
		if !strings.HasSuffix(got, fmt.Sprintf(":%d\n", want)) {
			t.Errorf("after %s: got %q, want the directive %d", line, got, want)
		}
	}
	s.run(0, "__complete", "build", "--language", "").says("python\n")
	s.run(0, "__complete", "token", "create", "--scope", "").says("approve\n")
}

func TestWhatInitSuggestsCanBePasted(t *testing.T) {
	s := newSite(t)
	pieces := strings.Split(s.run(0, "init", "it's my routine").stdout.String(), "`")
	if len(pieces) != 5 {
		t.Fatalf("want two commands in %q", pieces)
	}
	if out := s.with("BINARY=" + binary).sh(`remit() { "$BINARY" "$@"; }; ` + pieces[1] + "; " + pieces[3]); !strings.Contains(out, "job succeeded") {
		t.Errorf("the commands print %s", out)
	}
}

func TestASecondImportJoinsTheFirst(t *testing.T) {
	s := newSite(t)
	args := []string{"import", "crontab", "-", "--out", "out"}
	s.write("out/mine.yaml", "name: cron-echo-2\n"+echoRoutine)
	s.pipe("@daily echo one\n", 0, args...)
	first := s.read("out/cron-echo.yaml")
	s.pipe("@daily echo two\n", 0, args...).says("wrote out/cron-echo-3.yaml", "out/cron-echo.yaml has the name")
	s.pipe("@daily echo two\n@hourly date\n", 1, args...).says("exists, in out/cron-echo-3.yaml", "wrote out/cron-date.yaml")
	s.wantFile("out/cron-echo.yaml", first)
	if applied := query[resource.Routine](s, "apply", "out"); len(applied) != 4 {
		t.Errorf("the folder has %d routines, want each entry once and the one that was there", len(applied))
	}
}

func TestRoutinesShowsJobsThatHaveNoResultYet(t *testing.T) {
	s := newSite(t)
	s.apply("asks", "approval: {autonomy: supervised}\nsteps: [{tool: list_dir}]")
	s.apply("stuck", "schedule: '@every 1s'\nqueue: unserved\n"+echoRoutine)
	s.apply("idle", echoRoutine)
	s.serve()
	s.trigger("asks")
	s.awaitAsk()
	testkit.Await(t, "a skipped job", func() bool { return len(s.jobs("--state", string(jobctx.Skipped))) > 0 })
	s.run(0, "routines", "asks").says("waiting")
	s.run(0, "routines", "stuck").says("skipped (overlap)")
	if row := strings.Fields(strings.Split(s.run(0, "routines", "idle").stdout.String(), "\n")[1]); row[3] != "-" {
		t.Errorf("a routine with no job is listed as %q", row)
	}
}

func TestPathPatternsAsTypedDecide(t *testing.T) {
	s := newSite(t)
	for pattern, path := range map[string]string{"./a.txt": "a.txt", "out/": "out/a.txt", "out//*.txt": "out/b.txt", "~/far/": s.path("far/a.txt")} {
		s.write("far/kept", "")
		s.write("r.yaml", fmt.Sprintf("workspace: ws\napproval: {tools: [write_file], write: [far], rules: [{deny: write_file(%s)}]}\n"+
			"steps: [{tool: write_file, with: {path: %q, content: x}}]", pattern, path))
		s.with("HOME="+s.dir).run(3, "run", "r.yaml").says("deny: write_file(")
		if s.exists("ws/"+path) || s.exists("far/a.txt") {
			t.Errorf("%s was written despite a deny of %s", path, pattern)
		}
	}
}

func TestLearntPatternsLoadBack(t *testing.T) {
	s := newSite(t)
	s.write("ws/~/a", "text")
	const steps = "workspace: ws\nsteps: [{tool: list_dir}, {tool: list_dir, with: {path: ./~}}, {tool: read_file, with: {path: ./~/a}}, {shell: echo \"a  'b'\"}]\n"
	s.write("r.yaml", "approval: {tools: [list_dir, read_file, shell]}\n"+steps)
	s.run(0, "run", "r.yaml")
	s.write("r.yaml", s.run(0, "learn", "r").stdout.String()+steps)
	if out := s.run(0, "check", "r.yaml").text(); strings.Contains(out, "hardly ever") {
		t.Errorf("what was learnt is warned of: %s", out)
	}
}

func TestHelpAndCompletionRefuseUnknownWords(t *testing.T) {
	s := newSite(t)
	for _, line := range []string{"completion nosuch", "completion bash nosuch", "help nosuch", "help secret nosuch"} {
		s.run(2, strings.Fields(line)...).says(`unknown command "nosuch"`)
	}
	s.run(2, "completion").says("needs a sub-command")
	for _, line := range []string{"help", "help help", "help completion", "help completion zsh", "help secret set"} {
		s.run(0, strings.Fields(line)...).says("Examples:")
	}
	s.run(0, "completion", "bash").says("__start_remit")
}

func TestCompletionOffersJobsThatTheCommandTakes(t *testing.T) {
	s := newSite(t)
	s.write("good.yaml", echoRoutine)
	s.run(0, "run", "good.yaml")
	s.write("bad.yaml", "steps: [{shell: ls}]")
	s.run(3, "run", "bad.yaml")
	s.apply("live", echoRoutine)
	s.trigger("live")
	for command, want := range map[string]string{"continue": "live", "cancel": "live", "retry": "bad", "show": "live bad good"} {
		var got []string
		for line := range strings.Lines(s.run(0, "__complete", command, "").stdout.String()) {
			if _, hint, ok := strings.Cut(line, "\t"); ok {
				got = append(got, strings.Split(hint, ",")[0])
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s offers the jobs of %q, want %s", command, got, want)
		}
	}
}

func TestInitWritesJSON(t *testing.T) {
	s := newSite(t)
	s.run(0, "init", "x.json")
	s.run(0, "init", "x")
	asJSON, err := config.LoadRoutine(s.path("x.json"), nil)
	must(t, err)
	asYAML, err := config.LoadRoutine(s.path("x.yaml"), nil)
	must(t, err)
	if asJSON.File = asYAML.File; !json.Valid([]byte(s.read("x.json"))) || !reflect.DeepEqual(asJSON, asYAML) {
		t.Errorf("the JSON starter is not the YAML one: %s", s.read("x.json"))
	}
}

func TestAProviderInAnyLetterCase(t *testing.T) {
	s := newSite(t)
	s.write("policy.yaml", "approval: {tools: [agent]}\nmodels: {Compatible: {url: 'http://127.0.0.1:1/v1'}}")
	s.write("r.yaml", "model: COMPATIBLE/x\napproval: {tools: [agent]}\nsteps: [{agent: hi}]")
	s.run(0, "check", "r.yaml", "--policy", "policy.yaml")
}

func TestAnAllowOfDotSlashStaysInTheWorkspace(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("ws/.keep", "")
	s.write("r.yaml", `
workspace: ws
approval: {write: [.], rules: [{allow: write_file(./*.txt)}]}
steps:
  - {tool: write_file, with: {path: a.txt, content: in}}
  - {tool: write_file, with: {path: ../b.txt, content: out}}`)
	s.run(3, "run", "r.yaml")
	s.wantFile("ws/a.txt", "in")
	s.wantFile("b.txt", "")
}
