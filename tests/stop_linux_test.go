package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
	model "github.com/remit-run/remit/tests/internal/modelserver"
)

// eachWayToExec runs a test under both mechanisms and on the host. Head is the start of a routine for that way.
func eachWayToExec(t *testing.T, test func(s *site, head string)) {
	t.Parallel()
	for _, way := range []string{"namespaces", "landlock", "host"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			if way == "host" {
				test(newSite(t), "workspace: ws\napproval: {tools: [shell], exec: host}\n")
			} else {
				test(sandboxedSite(t, way), "workspace: ws\napproval: {tools: [shell]}\n")
			}
		})
	}
}

func sandboxedSite(t *testing.T, mechanism string) *site {
	s := newSite(t).with("REMIT_SANDBOX=" + mechanism)
	if s.start("doctor").wait() != 0 {
		t.Skipf("the %s sandbox is not installed in this kernel", mechanism)
	}
	return s
}

// working counts the processes whose working folder is the site's workspace.
func (s *site) working() (count int) {
	workspace, err := os.Stat(s.path("ws"))
	must(s.t, err)
	folders, _ := filepath.Glob("/proc/[0-9]*/cwd")
	for _, folder := range folders {
		name, _ := os.ReadFile(filepath.Dir(folder) + "/comm")
		info, err := os.Stat(folder)
		if err == nil && os.SameFile(info, workspace) && (string(name) == "bash\n" || string(name) == "sleep\n") {
			count++
		}
	}
	return count
}

// deaf is a command that SIGTERM does not end. It notes that it had one.
const deaf = `'trap "echo term > term" TERM; echo on > on; while :; do sleep 0.02; done'`

func TestWhatOutlivesBashMayFinish(t *testing.T) {
	eachWayToExec(t, func(s *site, head string) {
		s.write("r.yaml", head+`steps:
  - {shell: 'seq 300000 | tee >(sleep 0.2; gzip -9 > dump.gz; sleep 0.3; echo whole > end) | sha256sum', stop_grace: 1h}
  - shell: 'exec > >(sleep 0.3; tee -a run.log) 2>&1; echo why$((1+1)); exit 1'`)
		p := s.run(1, "run", "r.yaml").says("| why2")
		s.wantFile("ws/run.log", "why2\n")
		s.wantFile("ws/end", "whole\n")
		if last := s.sh("zcat ws/dump.gz | tail -1"); last != "300000" || strings.Contains(p.text(), "killed") {
			s.t.Errorf("the archive ends with %q:\n%s", last, p.text())
		}
	})
}

func TestWhatOutlivesItsGraceIsKilledAndNamed(t *testing.T) {
	eachWayToExec(t, func(s *site, head string) {
		s.write("r.yaml", head+`steps:
  - stop_grace: 200ms
    shell: |
      sleep 600 & a=$!; setsid sleep 600 & b=$!
      until [ "$(cat /proc/$a/comm /proc/$b/comm | xargs)" = "sleep sleep" ]; do :; done; printf started`)
		s.run(0, "run", "r.yaml")
		result := s.events(s.latest(), jobctx.CallEnd)[0].Output
		want := "started\nremit: killed what was still running after the stop_grace of 200ms: sleep (2 processes);"
		if !strings.HasPrefix(result, want) || s.working() != 0 {
			s.t.Errorf("%d processes are left, and the result is %q", s.working(), result)
		}
	})
}

func TestAStoppedCommandRunsItsTraps(t *testing.T) {
	const script = `mkdir job.lock || exit 9
trap 'sleep 0.2; rmdir job.lock' EXIT
setsid bash -c 'trap "echo term > daemon; exit" TERM; echo on > on; while :; do sleep 0.02; done' &
sleep 600
touch next`
	for _, how := range []string{"step timeout", "job timeout", "cancel", "shutdown"} {
		t.Run(how, func(t *testing.T) {
			eachWayToExec(t, func(s *site, head string) {
				job, step := "none", "none"
				switch how {
				case "step timeout":
					step = "4s"
				case "job timeout":
					job = "4s"
				}
				s.write("ws/job.sh", script)
				s.apply("r", fmt.Sprintf("%stimeout: %s\nsteps: [{shell: bash job.sh, timeout: %s}]", head, job, step))
				server, id := s.serve("--grace", "10ms"), s.trigger("r")
				s.awaitFile("ws/on")
				switch how {
				case "cancel":
					s.run(0, "cancel", id)
					s.awaitEnd(id, jobctx.Cancelled, jobctx.ReasonCancelled)
				case "shutdown":
					server.signal(syscall.SIGTERM)
					server.exits(0)
				default:
					s.awaitEnd(id, jobctx.Failed, jobctx.ReasonTimeout)
				}
				s.wantFile("ws/job.lock", "")
				s.wantFile("ws/daemon", "term\n")
				s.wantFile("ws/next", "")
			})
		})
	}
}

func TestACommandThatIgnoresSIGTERMIsKilledAfterItsGrace(t *testing.T) {
	eachWayToExec(t, func(s *site, head string) {
		s.write("r.yaml", head+"steps: [{shell: "+deaf+", stop_grace: 2s}]")
		p := s.start("run", "r.yaml")
		s.awaitFile("ws/on")
		p.signal(syscall.SIGINT)
		p.exits(1).says("job cancelled", "after the stop_grace of 2s: bash")
		s.wantFile("ws/term", "term\n")
		if n := s.working(); n != 0 {
			s.t.Errorf("%d processes are left", n)
		}
	})
}

func TestRevokeAndASecondInterruptLeaveNoGrace(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"revoke", "cancel and revoke", "two interrupts"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.apply("r", "workspace: ws\napproval: {tools: [shell]}\nsteps: [{shell: "+deaf+", stop_grace: 1h}]")
			p := s.start("run", "r.yaml")
			s.awaitFile("ws/on")
			if how != "revoke" {
				p.signal(syscall.SIGINT)
				s.awaitFile("ws/term")
			}
			if how == "two interrupts" {
				p.signal(syscall.SIGINT)
			} else {
				s.run(0, "revoke", "r")
			}
			p.wait()
			if n := s.working(); n != 0 || how == "revoke" && s.exists("ws/term") {
				t.Errorf("%d processes are left, or a revoked command ran its trap", n)
			}
		})
	}
}

func TestAShutdownWaitsForALongTrap(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	// The trap outlasts the time that a stopping worker has for its last writes, and a lease after that.
	s.apply("r", `
workspace: ws
approval: {tools: [shell]}
steps: [{shell: 'trap "sleep 11; echo done > cleaned" EXIT; echo on > on; sleep 600', retries: 1, stop_grace: 1h}]`)
	server, id := s.serve("--grace", "10ms"), s.trigger("r")
	s.awaitFile("ws/on")
	server.signal(syscall.SIGTERM)
	server.exits(0)
	s.wantFile("ws/cleaned", "done\n")
	if back := s.events(id, jobctx.JobRequeued); len(back) != 1 || back[0].Reason != string(jobctx.ReasonShutdown) {
		t.Errorf("the job was handed back as %+v", back)
	}
}

func TestAModelsCommandsHaveTheStepsGrace(t *testing.T) {
	t.Parallel()
	s := newScripted(t, model.Do(model.Shell("(sleep 0.1; echo late > late) & sleep 600 &")), model.Say("Done."))
	s.routine("anthropic/scripted", "approval: {tools: [agent, shell]}\nsteps: [{agent: go, stop_grace: 3s}]")
	s.run(0, "run", "r.yaml")
	s.told(1, "after the stop_grace of 3s: sleep")
	s.wantFile("ws/late", "late\n")
}

func TestStopGraceInFiles(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run(0, "schema").says(`"stop_grace"`)
	for _, bad := range []string{"soon", "-1s", "none"} {
		s.write("r.yaml", "steps: [{shell: ls, stop_grace: "+bad+"}]")
		s.run(2, "check", "r.yaml").says("stop_grace")
	}
	s.write("r.yaml", "approval: {tools: [shell]}\nsteps: [{shell: 'sleep 600 &', stop_grace: 0s}]")
	s.run(0, "run", "r.yaml").says("after the stop_grace of 0s")
}

func TestAFrozenWorkersCommandEndsBeforeItsRetry(t *testing.T) {
	eachWayToExec(t, func(s *site, head string) {
		s = s.with("REMIT_DB=" + testkit.OwnPostgres(s.t).URL) // a process that is frozen in a write holds SQLite up
		s.write("policy.yaml", openPolicy)
		s.apply("r", head+`steps:
  - stop_grace: 1h
    shell: |
      if [ -e on ]; then echo second >> log; sleep 0.3; exit; fi
      trap '' TERM; echo on > on; while :; do echo first >> log; sleep 0.02; done`)
		frozen, id := s.serve(), s.trigger("r")
		s.awaitFile("ws/on")
		frozen.signal(syscall.SIGSTOP)
		s.serve()
		s.awaitEnd(id, jobctx.Failed, jobctx.ReasonInterrupted)
		if n := s.working(); n != 0 {
			s.t.Fatalf("%d processes outlived their lease", n)
		}
		s.run(0, "retry", id)
		s.awaitEnd(s.latest(), jobctx.Succeeded, "")
		if log := s.read("ws/log"); !strings.HasSuffix(log, "first\nsecond\n") {
			s.t.Errorf("the log ends %q", log[max(0, len(log)-60):])
		}
	})
}

func TestAFrozenWorkersCommandKeepsItsTimeout(t *testing.T) {
	eachWayToExec(t, func(s *site, head string) {
		s.write("r.yaml", head+"steps: [{shell: "+deaf+", timeout: 2s, stop_grace: 1h}]")
		p := s.start("run", "r.yaml")
		s.awaitFile("ws/on")
		p.signal(syscall.SIGSTOP)
		s.awaitFile("ws/term")
		testkit.Await(s.t, "the lease to end the grace", func() bool { return s.working() == 0 })
		p.signal(syscall.SIGCONT)
		p.exits(1)
	})
}

func TestALeftoverHasItsGraceWhateverTheTimeout(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.write("r.yaml", "workspace: ws\napproval: {tools: [shell]}\n"+
		"steps: [{shell: '(sleep 4; echo late > late) &', timeout: 3s, stop_grace: 1h}]")
	s.run(0, "run", "r.yaml")
	s.wantFile("ws/late", "late\n")
}

func TestAShutdownWithoutADatabaseDoesNotSitOutAnUnusedGrace(t *testing.T) {
	t.Parallel()
	db := testkit.OwnPostgres(t)
	s := newSite(t).with("REMIT_DB=" + db.URL)
	s.apply("r", `
workspace: ws
approval: {tools: [shell]}
steps: [{shell: 'trap "echo done > cleaned" EXIT; echo on > on; sleep 600', stop_grace: 1h}]`)
	server := s.serve("--grace", "10ms")
	s.trigger("r")
	s.awaitFile("ws/on")
	db.Stop()
	server.signal(syscall.SIGTERM)
	server.wait()
	s.wantFile("ws/cleaned", "done\n")
}
