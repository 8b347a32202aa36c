package tests

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

// newCluster is a site on PostgreSQL and a real Redis.
func newCluster(t *testing.T) *site {
	s := newSite(t).with("REMIT_DB="+testkit.Postgres(t), "REMIT_KEY=a key that the machines share")
	s.withRedis()
	s.write("policy.yaml", openPolicy)
	return s
}

// machine starts a worker with a data folder of its own.
func (s *site) machine(name string, args ...string) *process {
	s.t.Helper()
	return s.daemon(append([]string{"worker", "--policy", "policy.yaml", "--name", name, "--data", s.dataDir() + "-" + name}, args...)...)
}

func TestSlowJobsSpreadOverWorkers(t *testing.T) {
	t.Parallel()
	s := newCluster(t)
	// No request is answered until all 64 have come, so the jobs end only if they run side by side.
	var arrived atomic.Int32
	all := make(chan struct{})
	web := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if arrived.Add(1) == 64 {
			close(all)
		}
		select {
		case <-all:
		case <-r.Context().Done():
		}
	}))
	t.Cleanup(web.Close)
	s.apply("r", fmt.Sprintf("approval: {tools: [http], network: [%q]}\nsteps: [{tool: http, with: {url: %q}}]", web.Listener.Addr(), web.URL))
	for _, name := range []string{"a", "b", "c", "d"} {
		s.machine(name, "--slots", "16")
	}
	count := map[string]int{}
	for _, job := range objects[jobctx.Job](s.pipe(strings.Repeat("{}\n", 64), 0, "trigger", "r", "--batch", "-", "--wait", "--json")) {
		count[job.Worker]++
	}
	if got := fmt.Sprint(count); got != "map[a:16 b:16 c:16 d:16]" {
		t.Error(got)
	}
}

func TestQueuesAndNodes(t *testing.T) {
	t.Parallel()
	s := newCluster(t)
	s.apply("gpu", "queue: gpu\nsteps: [{tool: time}]")
	s.apply("any", "steps: [{tool: time}]")
	s.run(0, "set", "any", "node=b")
	s.machine("a")
	gpu, pinned := s.trigger("gpu"), s.trigger("any")
	s.run(0, "show", gpu).says(`none serves the queue "gpu"`)
	s.run(0, "show", pinned).says(`pinned to the node "b"`)
	s.machine("b", "--queues", "default,gpu", "--slots", "3")
	for _, id := range []string{gpu, pinned} {
		if job := s.awaitEnd(id, jobctx.Succeeded, ""); job.Worker != "b" {
			t.Errorf("%s ran on %s", job.Routine, job.Worker)
		}
	}
	if w := query[resource.Worker](s, "workers")[1]; fmt.Sprint(w.Queues, w.Slots, w.Alive) != "[default gpu] 3 true" || w.Sandbox == "" || w.Policy == "" {
		t.Errorf("%+v", w)
	}
}

func TestHangupReloadsThePolicy(t *testing.T) {
	t.Parallel()
	s := newCluster(t)
	s.apply("r", "approval: {tools: [list_dir]}\nsteps: [{tool: list_dir}]")
	p := s.machine("a")
	s.write("policy.yaml", "approval: {tols: []}")
	p.signal(syscall.SIGHUP)
	p.awaitText("old one stays")
	s.run(0, "trigger", "r", "--wait")
	s.write("policy.yaml", "approval: {tools: []}")
	p.signal(syscall.SIGHUP)
	p.awaitText("policy reloaded")
	s.run(3, "trigger", "r", "--wait")
}

func TestARunningJobCarriesOnUnderTheReloadedPolicy(t *testing.T) {
	t.Parallel()
	s := newCluster(t)
	s.apply("r", blocking(0))
	p, id := s.machine("a"), s.trigger("r")
	s.awaitFile("ws/on")
	s.write("policy.yaml", "approval: {write: ['*']}")
	p.signal(syscall.SIGHUP)
	p.awaitText("policy reloaded")
	s.write("ws/go", "")
	s.awaitEnd(id, jobctx.Failed, jobctx.ReasonDenied)
	s.wantFile("ws/log", "first\nsecond\n")
	if why := s.events(id, jobctx.JobRequeued)[0].Reason; why != "policy_changed" {
		t.Errorf("it was handed back for %s", why)
	}
}

func TestWorkersOfOneName(t *testing.T) {
	t.Parallel()
	s := newCluster(t)
	s.machine("b").kill()
	s.machine("b")
	s.machine("a")
	testkit.Await(t, "the restarted worker to take its earlier self's place", func() bool {
		workers := query[resource.Worker](s, "workers")
		return len(workers) == 2 && workers[0].Name == "a" && workers[1].Alive
	})
	s.machine("a", "--data", s.dataDir()+"-elsewhere").awaitText("another machine has this name")
}

func TestAFrozenWorkersCallEndsBeforeItRunsElsewhere(t *testing.T) {
	t.Parallel()
	s := newCluster(t)
	s.apply("r", `
workspace: ws
portable: true
approval: {tools: [shell]}
steps:
  - {shell: 'if [ -e on ]; then echo second >> log; sleep 0.3; else echo on > on; while :; do echo first >> log; sleep 0.02; done; fi', retries: 1}
  - shell: echo last >> log`)
	frozen, id := s.machine("a"), s.trigger("r")
	s.awaitFile("ws/on")
	frozen.signal(syscall.SIGSTOP)
	s.machine("b")
	s.awaitEnd(id, jobctx.Succeeded, "")
	before := len(s.events(id, ""))
	frozen.signal(syscall.SIGCONT)
	frozen.awaitText("gave up a job")
	if log := s.read("ws/log"); !strings.HasSuffix(log, "first\nsecond\nlast\n") || len(s.events(id, "")) != before {
		t.Errorf("the log ends %q", log[max(0, len(log)-60):])
	}
}

func TestACallWithoutRetriesOutlastsADatabaseOutage(t *testing.T) {
	t.Parallel()
	db := testkit.OwnPostgres(t)
	s := newSite(t).with("REMIT_DB=" + db.URL)
	s.apply("r", blocking(0))
	s.serve("--slots", "0")
	s.write("policy.yaml", openPolicy)
	s.machine("a")
	id := s.trigger("r")
	s.awaitFile("ws/on")
	db.Stop()
	time.Sleep(storage.LeaseTime + time.Second) // the outage
	must(t, db.Start())
	s.write("ws/go", "")
	s.awaitEnd(id, jobctx.Succeeded, "")
	s.wantFile("ws/log", "first\nsecond\nthird\n")
	if n := len(s.events(id, jobctx.JobStart)); n != 1 {
		t.Errorf("the job started %d times", n)
	}
}

func TestAJobWaitsForItsMachineAndThenFails(t *testing.T) {
	t.Parallel()
	s := newCluster(t)
	s.apply("files", "approval: {tools: [write_file], autonomy: supervised}\nsteps: [{tool: write_file, with: {path: f, content: x}}, {tool: list_dir}]")
	s.apply("none", "approval: {tools: [shell], autonomy: supervised}\nsteps: [{shell: 'true'}, {tool: list_dir}]")
	gone, tied, free := s.machine("a"), s.trigger("files"), s.trigger("none")
	testkit.Await(t, "both asks", func() bool { return len(s.jobs("--state", "waiting")) == 2 })
	gone.kill()
	s.machine("b", "--away", "8s")
	for _, ask := range query[jobctx.Approval](s, "approvals") {
		s.run(0, "approve", string(ask.ID))
	}
	s.awaitEnd(free, jobctx.Succeeded, "")
	s.awaitEnd(tied, jobctx.Failed, jobctx.ReasonWorkspaceLost)
}

func TestABacklogDoesNotStarveAScheduledJob(t *testing.T) {
	t.Parallel()
	s := newCluster(t)
	s.apply("bulk", "approval: {tools: [shell]}\nsteps: [{shell: sleep 0.2}]")
	s.pipe(strings.Repeat("{}\n", 2000), 0, "trigger", "bulk", "--batch", "-")
	s.serve("--slots", "2")
	s.apply("tick", "schedule: '@every 1s'\nsteps: [{tool: time}]")
	testkit.Await(t, "scheduled jobs", func() bool { return len(s.jobs("--routine", "tick", "--state", "succeeded")) >= 2 })
	if left := len(s.jobs("--routine", "bulk", "--state", "queued")); left < 1000 {
		t.Errorf("they ran only when %d of the backlog were left", left)
	}
}
