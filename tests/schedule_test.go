package tests

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

func TestThreeSchedulersLeaveOneRecordForEachSlot(t *testing.T) {
	t.Parallel()
	for name, db := range map[string]func(testing.TB) string{"sqlite": func(testing.TB) string { return "" }, "postgres": testkit.Postgres} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t).with("REMIT_DB=" + db(t))
			s.apply("r", "schedule: '@every 1s'\ncatchup: none\nsteps: [{tool: time}]")
			rng := rand.New(rand.NewPCG(6, 6))
			var servers [3]*process
			for round := range 30 {
				i := rng.IntN(len(servers))
				for j, p := range servers {
					if p != nil && (j == i || round == 15) { // once, all of them
						p.kill()
					}
					if j == i || p == nil {
						servers[j] = s.start("serve", "--listen", "127.0.0.1:0")
					}
				}
				time.Sleep(time.Duration(rng.IntN(600)) * time.Millisecond)
			}
			testkit.Await(t, "eight records", func() bool { return len(s.jobs()) >= 8 })
			jobs := s.jobs()
			slices.SortFunc(jobs, func(a, b jobctx.Job) int { return a.ScheduledAt.Compare(*b.ScheduledAt) })
			next := *jobs[0].ScheduledAt
			for _, job := range jobs {
				if !job.ScheduledAt.Equal(next) {
					t.Fatalf("a record for %s where one for %s is due", job.ScheduledAt, next)
				}
				next = next.Add(time.Duration(max(1, job.Missed)) * time.Second)
			}
		})
	}
}

func TestRoutinesFolderIsFollowed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	version := func(name string) string {
		return "schedule: '@every 1s'\nworkspace: ../ws\napproval: {tools: [shell]}\nsteps: [{shell: 'echo $REMIT_SCHEDULED_AT > " + name + "'}]\n"
	}
	routine := func() resource.Routine { return query[resource.Routine](s, "routines", "r")[0] }
	s.write("routines/r.yaml", version("first"))
	p := s.serve("--routines", "routines")
	s.awaitFile("ws/first")

	s.write("routines/r.yaml", version("broken")+"shedule: x\n")
	testkit.Await(t, "the problem to show", func() bool { return strings.Contains(routine().Problem, "shedule") })
	p.says("last good version")
	s.run(0, "report").says("Needs a person", "r.yaml:5")
	must(t, os.Remove(s.path("ws/first")))
	s.awaitFile("ws/first")
	s.wantFile("ws/broken", "")

	s.write("routines/r.yaml", version("second"))
	s.awaitFile("ws/second")
	must(t, os.Remove(s.path("routines/r.yaml")))
	testkit.Await(t, "the schedule to stop", func() bool {
		r := routine()
		return r.Paused == resource.Removed && r.NextSlot.IsZero() && r.Problem == ""
	})
	testkit.Await(t, "the last slot's job", func() bool {
		at, _ := time.Parse(time.RFC3339, strings.TrimSpace(s.read("ws/second")))
		return slices.ContainsFunc(s.jobs(), func(j jobctx.Job) bool { return j.ScheduledAt.Equal(at) })
	})
	s.write("routines/r.yaml", version("third"))
	s.awaitFile("ws/third")
}

func TestFailuresPauseARoutineAndShowInTheReport(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("bad", "schedule: '@every 1s'\npause_after: 2\napproval: {tools: [shell]}\nsteps: [{shell: exit 7}]")
	s.apply("good", "steps: [{tool: time}]")
	s.serve()
	s.run(0, "trigger", "good", "--wait")
	testkit.Await(t, "the pause", func() bool { return query[resource.Routine](s, "routines", "bad")[0].Paused != "" })
	s.run(0, "routines").says("paused after 2 failures")
	s.run(0, "report", "--since", "2d").says("Needs a person", "bad: 2 failed (tool_error)", "exit status 7", "good: 1 succeeded")
	s.run(0, "resume", "bad").says("next at")
	if r := query[resource.Routine](s, "pause", "bad")[0]; !r.NextSlot.IsZero() {
		t.Errorf("paused, and due at %s", r.NextSlot)
	}
}

func TestNext(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.run(0, "next", "30 2 * * 7", "--tz", "Europe/Rome", "--from", "2027-03-27T00:00:00Z", "--count", "2", "--json").
		says(`{"at":"2027-03-28T03:00:00+02:00"}` + "\n" + `{"at":"2027-04-04T02:30:00+02:00"}`)
	s.run(2, "next", "0 0 30 2 *").says("never")
	s.run(2, "next", "@daily", "--tz", "Mars/Olympus")
}

func TestImportedEntriesRunAsUnderCron(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s = s.with("HOME="+s.path("ws"), "TZ=Asia/Tokyo")
	const crontab = "PADDED = \" a b \"\r\n# the note\n30 2 * * 7 cat > in; echo \"[$PADDED]\\%\" > $HOME/vars%one%two\n@reboot echo up\n"
	s.pipe(crontab, 0, "import", "crontab", "-", "--out", "out").says("-:4", "@reboot")
	files, err := filepath.Glob(s.path("out/*.yaml"))
	if err != nil || len(files) != 1 {
		t.Fatal(files, err)
	}
	name := "out/" + filepath.Base(files[0])
	if text := s.read(name); !strings.Contains(text, "the note") || !strings.Contains(text, "Asia/Tokyo") {
		t.Error(text)
	}
	s.run(0, "run", name)
	s.wantFile("ws/in", "one\ntwo\n")
	s.wantFile("ws/vars", "[ a b ]%\n")
	s.run(0, "explain", name, "shell", "uname").says("deny")
	s.write(name, "mine")
	s.pipe(crontab, 1, "import", "crontab", "-", "--out", "out").says("exists")
	s.wantFile(name, "mine")

	s.pipe("@daily nohup sleep 9 >/dev/null 2>&1 &\n@daily root true\n", 0, "import", "crontab", "-", "--out", "odd").says("-:1: imported, but", "-:2: not imported")

	edge, err := filepath.Abs("../config/testdata/edge.crontab")
	must(t, err)
	s.run(0, "import", "crontab", edge, "--out", "edge")
	s.run(0, "check", "edge")
}
