package tests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/internal/storage"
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
	if stored := query[storage.Routine](s, "routines"); len(stored) != 0 {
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
	if applied := query[storage.Routine](s, "apply", "out"); len(applied) != 4 {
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
