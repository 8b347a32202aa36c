package tests

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

var (
	faultJobs  = flag.Int("faults.jobs", 200, "how many jobs the fault suite submits")
	faultCount = flag.Int("faults.count", 9, "how many faults it causes")
	faultSeed  = flag.Uint64("faults.seed", 1, "which faults, and when")
	faultDB    = flag.String("faults.db", "", "only one of postgres, pgbouncer and sqlite")
	faultDisk  = flag.String("faults.disk", "", "set by the suite itself: where to mount the disk that it fills")
)

// The steps write their own record, which is what the suite judges by. The
// second is what a worker that was frozen during the first would run again, were
// it not fenced. The middle one may be retried, and holds a lock so that it notices its own double.
const faultRoutine = `
workspace: ws
portable: true
inputs: {nap: 0}
approval: {tools: [shell], exec: host, rules: [{deny: shell(touch *)}]}
steps:
  - {shell: 'echo $REMIT_JOB first >> log; sleep $INPUT_NAP', may_fail: true}
  - {shell: 'echo $REMIT_JOB second >> log', may_fail: true}
  - shell: |
      exec 9> locks/$REMIT_JOB; flock -n 9 || echo $REMIT_JOB double >> log
      echo $REMIT_JOB middle >> log; sleep $INPUT_NAP
    retries: 20
    backoff: 10ms
  - {shell: 'echo $REMIT_JOB last >> log', may_fail: true}
`

const tickRoutine = `
schedule: "@every 1s"
overlap: allow
workspace: ws
portable: true
approval: {tools: [shell], exec: host}
steps: [{shell: 'echo $REMIT_SCHEDULED_AT >> ticks'}]
`

// TestFaults runs the real binaries under load while it harms them and their servers.
func TestFaults(t *testing.T) {
	if *faultDisk == "" {
		t.Parallel()
		inOwnMounts(t)
		return
	}
	must(t, syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""))
	must(t, syscall.Mount("tmpfs", *faultDisk, "tmpfs", 0, "size=600m,mode=1777"))
	for _, db := range []string{"postgres", "pgbouncer", "sqlite"} {
		t.Run(db, func(t *testing.T) { newStorm(t, db).blow() })
	}
}

// inOwnMounts runs the suite again in a mount namespace, where it can have a small disk to fill.
func inOwnMounts(t *testing.T) {
	disk, err := os.MkdirTemp("", "remit-disk-")
	must(t, err)
	t.Cleanup(func() { _ = os.Remove(disk) })
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=0", "-test.run=^TestFaults$/"+*faultDB, "-faults.disk="+disk,
		fmt.Sprint("-faults.jobs=", *faultJobs), fmt.Sprint("-faults.count=", *faultCount), fmt.Sprint("-faults.seed=", *faultSeed))
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), "REMIT_TEST_BINARY="+binary), &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS}
	if uid, gid := os.Getuid(), os.Getgid(); uid != 0 {
		const capSysAdmin = 21
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWUSER, AmbientCaps: []uintptr{capSysAdmin},
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}, GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
		}
	}
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil || err != nil && os.Getuid() != 0 && !bytes.Contains(out, []byte("TestFaults/")) {
		t.Skipf("support for mount namespaces is not installed: %v", err)
	}
	t.Logf("%s", out)
	must(t, err)
}

// A storm is one round: a site, its servers, and the processes that are kept running on it.
type storm struct {
	*site
	rng      *rand.Rand
	redis    *testkit.Server
	postgres *testkit.Cluster // nil on SQLite
	wires    []*wire
	db       string      // the database's URL, without the wire
	procs    [5]*process // two schedulers, then three workers
	thaws    sync.WaitGroup
	acked    []jobctx.Job
	refused  int
	flows    []jobctx.Job // the acknowledged jobs of workflowRoutines
}

func newStorm(t *testing.T, db string) *storm {
	s := &storm{site: newSite(t), rng: rand.New(rand.NewPCG(*faultSeed, 0)), redis: testkit.Redis(t)}
	s.wires = []*wire{newWire(t, s.redis.Addr)}
	url := filepath.Join(*faultDisk, "remit.db")
	if db != "sqlite" {
		t.Setenv("TMPDIR", *faultDisk)
		s.postgres = testkit.OwnPostgres(t, "max_wal_size=64MB", "min_wal_size=32MB", "shared_buffers=32MB")
		must(t, os.Unsetenv("TMPDIR"))
		url = s.postgres.URL
	}
	s.db = url
	if s.postgres != nil {
		addr := s.postgres.Addr
		if db == "pgbouncer" {
			addr = testkit.PgBouncer(t, addr).Addr
			url += "&pgbouncer=true"
		}
		s.wires = append(s.wires, newWire(t, addr))
		url = strings.Replace(url, s.postgres.Addr, s.wires[1].Addr().String(), 1)
	}
	s.site = s.with("REMIT_DB="+url, "REMIT_REDIS=redis://"+s.wires[0].Addr().String())
	s.write("policy.yaml", openPolicy)
	s.write("ws/locks/.keep", "")
	s.apply("work", faultRoutine)
	s.apply("denied", strings.Replace(faultRoutine, "exec: host", "exec: sandbox", 1)+"  - shell: touch denied\n")
	s.apply("tick", tickRoutine)
	s.applyWorkflows()
	return s
}

// revive starts whatever has died, as a service manager would.
func (s *storm) revive() {
	for i, p := range s.procs {
		if p != nil && p.running() {
			continue
		}
		args := []string{"worker", "--policy", "policy.yaml", "--slots", "24", "--name", fmt.Sprint("w", i)}
		if i < 2 {
			args = []string{"serve", "--slots", "0", "--listen", "127.0.0.1:0"}
		}
		s.procs[i] = s.start(append(args, "--data", fmt.Sprint(s.dataDir(), i))...)
	}
}

// submit queues jobs, and remembers those that were acknowledged.
func (s *storm) submit(routine string, n int) {
	var batch strings.Builder
	for range n {
		// A few outlast a lease, so that a frozen worker's call would meet its retry.
		// More are still running when the fault comes.
		naps := map[int]float64{0: 9, 1: 0.5, 2: 0.5, 3: 0.1, 4: 0.1, 5: 1.5, 6: 1.5, 7: 1.5, 8: 1.5, 9: 1.5, 10: 1.5, 11: 1.5}
		fmt.Fprintf(&batch, "{\"nap\": %g}\n", naps[s.rng.IntN(100)])
	}
	cmd := s.command(binary, "trigger", routine, "--batch", "-", "--json")
	cmd.Stdin = strings.NewReader(batch.String())
	p := s.launch(cmd)
	if p.wait() != 0 {
		s.refused++
	}
	s.acked = append(s.acked, objects[jobctx.Job](p)...)
}

func (s *storm) nap(most time.Duration) { time.Sleep(time.Duration(s.rng.Int64N(int64(most)))) }

func (s *storm) freeze(p *process) {
	p.signal(syscall.SIGSTOP)
	span := storage.LeaseTime + time.Duration(s.rng.IntN(6000)-2000)*time.Millisecond
	s.thaws.Go(func() {
		time.Sleep(span)
		p.signal(syscall.SIGCONT)
	})
}

func (s *storm) restart(server *testkit.Server) {
	server.Stop()
	s.nap(time.Second)
	must(s.t, server.Start())
}

func (s *storm) fillDisk() {
	filler, err := os.Create(filepath.Join(*faultDisk, "filler"))
	must(s.t, err)
	for block := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		s.t.Fatalf("the disk did not fill: %v", err)
	}
	s.submit("work", 100) // so that the database needs room
	s.nap(2 * time.Second)
	must(s.t, errors.Join(filler.Close(), os.Remove(filler.Name())))
	if s.postgres != nil {
		s.restart(&s.postgres.Server) // it stops when its log cannot be written
	}
}

func (s *storm) faults() map[string]func() {
	faults := map[string]func(){
		"kill a scheduler":   func() { s.procs[s.rng.IntN(2)].kill() },
		"freeze a scheduler": func() { s.freeze(s.procs[s.rng.IntN(2)]) },
		"kill a worker":      func() { s.procs[2+s.rng.IntN(3)].kill() },
		"freeze a worker":    func() { s.freeze(s.procs[2+s.rng.IntN(3)]) },
		"wipe Redis":         func() { must(s.t, s.redis.Wipe()) },
		"restart Redis":      func() { s.restart(s.redis) },
		"fill the disk":      s.fillDisk,
		"cut connections": func() {
			for _, w := range s.wires {
				w.cut()
			}
		},
	}
	if s.postgres != nil {
		faults["restart PostgreSQL"] = func() { s.restart(&s.postgres.Server) }
	}
	return faults
}

func (s *storm) blow() {
	faults := s.faults()
	var deck []string // every kind comes once before any comes twice
	for i := 1; i <= *faultCount || len(s.acked) < *faultJobs; i++ {
		s.revive()
		s.startWorkflows()
		if due := *faultJobs*min(i, *faultCount) / *faultCount - len(s.acked); due > 0 {
			s.submit("work", due-due/10)
			s.submit("denied", due/10)
		}
		s.nap(2 * time.Second)
		if len(deck) == 0 {
			deck = slices.Sorted(maps.Keys(faults))
			s.rng.Shuffle(len(deck), func(a, b int) { deck[a], deck[b] = deck[b], deck[a] })
		}
		if i <= *faultCount {
			faults[deck[0]]()
			deck = deck[1:]
		}
		s.interfere()
	}
	s.thaws.Wait()
	testkit.Await(s.t, "the database to answer", func() bool { // PgBouncer takes a moment to find a restarted one
		_, ok := s.try("pause", "tick")
		return ok
	})
	// Every job must end. The wait goes on for as long as the number of live ones keeps falling.
	for live := math.MaxInt; live > 0; {
		testkit.Await(s.t, fmt.Sprintf("one of %d live jobs to end", live), func() bool {
			s.revive()
			s.answerAsks()
			time.Sleep(time.Second)
			before := live
			live = 0
			for _, tally := range query[resource.Report](s.site, "report")[0].Live {
				live += tally.Count
			}
			return live < before
		})
	}
	s.judge()
	s.judgeSchedule()
	s.judgeWorkflows()
}

// A wire forwards connections to one of the suite's own servers, and can cut them all.
type wire struct {
	net.Listener
	conns sync.Map
}

func newWire(t *testing.T, to string) *wire {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	w := &wire{Listener: l}
	t.Cleanup(func() { _ = l.Close() })
	pump := func(from, to net.Conn) {
		w.conns.Store(from, true)
		_, _ = io.Copy(to, from)
		_, _ = from.Close(), to.Close()
		w.conns.Delete(from)
	}
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			far, err := net.Dial("tcp", to)
			if err != nil {
				_ = near.Close()
				continue
			}
			go pump(near, far)
			go pump(far, near)
		}
	}()
	return w
}

func (w *wire) cut() {
	for conn := range w.conns.Range {
		_ = conn.(net.Conn).Close()
	}
}
