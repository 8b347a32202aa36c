package tests

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

type listedRoutine struct {
	Name, Paused, Problem string
	Overrides             jobctx.Overrides
}

func (s *site) routine(name string) (r listedRoutine) {
	s.t.Helper()
	all := query[listedRoutine](s, "routines")
	if i := slices.IndexFunc(all, func(r listedRoutine) bool { return r.Name == name }); i >= 0 {
		return all[i]
	}
	return r
}

func (s *site) awaitPause(name, want string) {
	s.t.Helper()
	testkit.Await(s.t, fmt.Sprintf("%s to be %q", name, want), func() bool {
		r := s.routine(name)
		return r.Name == name && r.Paused == want
	})
}

func TestAWorkerThatStartedFirstProtectsTheRoutinesFolder(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		s.write("policy.yaml", openPolicy)
		s.sh("mkdir ws/routines")
		s.daemon("worker", "--policy", "policy.yaml")
		s.serve("--slots", "0", "--routines", "ws/routines")
		s.apply("shell", "workspace: ws\napproval: {tools: [shell]}\nsteps: [{shell: 'touch ran; cp $0 routines/own.yaml'}]")
		s.apply("file", "workspace: ws\napproval: {tools: [write_file]}\nsteps: [{tool: write_file, with: {path: routines/own.yaml, content: x}}]")
		s.awaitEnd(s.trigger("file"), jobctx.Failed, jobctx.ReasonDenied)
		s.run(0, "logs", "-f", s.trigger("shell"))
		s.wantFile("ws/routines/own.yaml", "")
	})
}

func TestAFileThatAStepUnderWayWroteIsNotApplied(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("policy.yaml", openPolicy)
	s.write("ws/routines/mine.yaml", quietRoutine)
	s.write("ws/own.yaml", quietRoutine)
	s.daemon("worker", "--policy", "policy.yaml")
	s.apply("early", "workspace: ws\napproval: {tools: [shell]}\n"+
		"steps: [{shell: 'echo >started; until [ -e go ]; do sleep 0.05; done; cp own.yaml routines; touch -d 2020-01-01 routines/own.yaml'}]")
	id := s.trigger("early")
	s.awaitFile("ws/started")

	server := s.serve("--slots", "0", "--routines", "ws/routines")
	server.awaitText("no file of the routines folder is applied until")
	if s.routine("mine").Name != "" {
		t.Fatal("a file was applied while a job could write to its folder")
	}
	s.run(0, "report").says("Needs a person", "no file here is applied")
	s.write("ws/go", "")
	s.awaitEnd(id, jobctx.Succeeded, "")
	s.awaitPause("mine", "")
	server.awaitText("could still write to the routines folder")
	server.kill()

	s.serve("--slots", "0", "--routines", "ws/routines").awaitText("could still write to the routines folder")
	if s.routine("own").Name != "" {
		t.Fatal("the job's own file was applied")
	}
	s.run(0, "routines").says("own.yaml is not applied", "touch -h")
	s.sh("touch -h ws/routines/own.yaml")
	s.awaitPause("own", "")
}

func TestLearnKeepsWrittenAsksAndDenies(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("r.yaml", `workspace: ws
approval:
  rules:
    - allow: shell(touch *)
    - ask: shell(touch gated *)
    - deny: shell(touch never *)
    - allow: shell(touch never mind)
    - deny: write_file
    - allow: write_file(./notes/*)
    - ask: http
steps:
  - shell: touch free && touch never mind
  - {tool: write_file, with: {path: notes/a, content: a}}
  - shell: touch gated file
`)
	s.run(4, "run", "r.yaml", "--no-wait")
	s.run(0, "approve", string(s.awaitAsk().ID))
	s.run(0, "continue", s.latest())
	s.write("learnt.yaml", s.run(0, "learn", "r").stdout.String()+"workspace: ws\n"+quietRoutine)
	for call, want := range map[[2]string]jobctx.Action{
		{"shell", "touch gated file"}: jobctx.Ask,
		{"shell", "touch never more"}: jobctx.Deny,
		{"shell", "touch never mind"}: jobctx.Allow,
		{"shell", "touch free"}:       jobctx.Allow,
		{"shell", "touch other"}:      jobctx.Deny,
		{"write_file", "notes/a"}:     jobctx.Allow,
		{"write_file", "notes/b"}:     jobctx.Deny,
	} {
		if got := query[jobctx.Verdict](s, "explain", "learnt.yaml", call[0], call[1])[0].Action; got != want {
			t.Errorf("%v: %s, want %s\n%s", call, got, want, s.read("learnt.yaml"))
		}
	}
	if learnt := s.read("learnt.yaml"); !strings.Contains(learnt, "ask: http") || !strings.Contains(learnt, "deny: shell(touch never *)") {
		t.Errorf("a gate that no call met has gone:\n%s", learnt)
	}
}

func TestAPauseSurvivesItsFilesAbsence(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		names := []string{"paused", "revoked", "late", "gone"}
		for _, name := range names {
			s.write("routines/"+name+".yaml", "schedule: '@daily'\n"+quietRoutine)
		}
		s.serve("--routines", "routines")
		s.run(0, "pause", "paused")
		s.run(0, "set", "paused", "verbose=true")
		s.run(0, "revoke", "revoked")
		s.run(0, "revoke", "gone")

		s.sh("mkdir away && mv routines/* away")
		s.awaitPause("paused", "removed")
		s.awaitPause("late", "removed")
		s.run(0, "pause", "late")
		s.run(0, "resume", "gone")
		s.run(1, "trigger", "gone").says("has left")

		s.sh("mv away/* routines")
		s.awaitPause("gone", "")
		s.awaitPause("paused", "paused")
		s.awaitPause("late", "paused")
		s.awaitPause("revoked", "revoked")
		if !s.routine("paused").Overrides.Verbose {
			t.Error("the override has gone")
		}
	})
}

func TestAChangeOfMCPServersIsAChangeOfPolicy(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("policy.yaml", openPolicy+"\nmcp: {files: {command: [/bin/false, one]}}")
	worker := s.daemon("worker", "--policy", "policy.yaml")
	digest := func() string {
		for _, w := range query[struct{ Policy string }](s, "workers") {
			return w.Policy
		}
		return ""
	}
	testkit.Await(t, "the worker", func() bool { return digest() != "" })
	before := digest()
	s.write("policy.yaml", openPolicy+"\nmcp: {files: {command: [/bin/false, two]}}")
	worker.signal(syscall.SIGHUP)
	testkit.Await(t, "another digest", func() bool { return digest() != before })
}
