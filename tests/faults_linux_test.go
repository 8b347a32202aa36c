package tests

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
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
	faultShell = flag.Int("faults.shell", 60, "the percentage of them whose steps are commands, and not requests")
	faultCount = flag.Int("faults.count", 9, "how many faults it causes")
	faultSlots = flag.Int("faults.slots", 32, "how many slots each worker has")
	faultPace  = flag.Duration("faults.pace", 1400*time.Millisecond, "the mean time between faults, at the least")
	faultSeed  = flag.Uint64("faults.seed", 1, "which faults, and when")
	faultDB    = flag.String("faults.db", "", "some of sqlite, postgres, pgbouncer and embedded, with commas")
	faultDisk  = flag.String("faults.disk", "", "set by the suite itself: where to mount the disk that it fills")
)

// A faultSetting names the servers that a round runs on. All but the last have a real Redis.
type faultSetting string

const (
	onSQLite    faultSetting = "sqlite"
	onPostgres  faultSetting = "postgres"
	onPgBouncer faultSetting = "pgbouncer"
	onEmbedded  faultSetting = "embedded" // SQLite, and a Redis in each process
)

// TestFaults runs the real binaries under load while it harms them and their servers.
func TestFaults(t *testing.T) {
	if *faultDisk != "" {
		newStorm(t, faultSetting(*faultDB)).blow()
		return
	}
	t.Parallel()
	settings := []faultSetting{onSQLite, onPostgres, onPgBouncer, onEmbedded}
	if *faultDB != "" {
		settings = nil
		for name := range strings.SplitSeq(*faultDB, ",") {
			settings = append(settings, faultSetting(name))
		}
	}
	for _, setting := range settings {
		t.Run(string(setting), func(t *testing.T) {
			t.Parallel()
			inOwnMounts(t, setting)
		})
	}
}

// inOwnMounts runs a round in a mount namespace, where it can have a disk of its own to fill.
func inOwnMounts(t *testing.T, setting faultSetting) {
	disk, err := os.MkdirTemp("", "remit-disk-") // not in t.TempDir, which PostgreSQL's user cannot enter
	must(t, err)
	t.Cleanup(func() { _ = os.Remove(disk) })
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=0", "-test.run=^TestFaults$",
		"-faults.disk="+disk, "-faults.db="+string(setting))
	for _, name := range []string{"jobs", "shell", "count", "slots", "pace", "seed"} {
		cmd.Args = append(cmd.Args, fmt.Sprintf("-faults.%s=%s", name, flag.Lookup("faults."+name).Value))
	}
	cmd.Env = append(os.Environ(), "REMIT_TEST_BINARY="+binary)
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS}
	if uid, gid := os.Getuid(), os.Getgid(); uid != 0 {
		const capSysAdmin = 21
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWUSER, AmbientCaps: []uintptr{capSysAdmin},
			UidMappings: []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}},
		}
	}
	var out bytes.Buffer
	cmd.Stdout = io.MultiWriter(&out, t.Output())
	cmd.Stderr = cmd.Stdout
	if err := cmd.Start(); err != nil {
		t.Skipf("support for mount namespaces is not installed: %v", err)
	}
	must(t, cmd.Wait())
	if strings.Contains(out.String(), "--- SKIP") {
		t.SkipNow()
	}
}

// A storm is one round: a site, its servers, and the processes that are kept running on it.
type storm struct {
	*site
	setting  faultSetting
	disk     ramDisk
	redis    *testkit.Server  // nil with the embedded one
	postgres *testkit.Cluster // nil on SQLite
	wires    []*wire
	fleet    *fleet
	store    *storage.Store // only read, and not through a wire

	// Faults overlap, but each server suffers one at a time.
	harms             sync.WaitGroup
	redisBusy, dbBusy sync.Mutex
	faults            atomic.Int64 // how many have begun

	mu      sync.Mutex
	acked   map[jobctx.JobID]bool // the plain jobs
	refused int

	flows      map[string][]jobctx.JobID // the acknowledged jobs of workflowRoutines
	noted      map[string]int            // how many of them have a note
	violations int
}

// stormPostgres keeps the server small. It also vacuums early: the server seldom lives for the default's minute, and
// each crash resets its count of dead rows, so it would never vacuum and a long round would get ever slower.
var stormPostgres = []string{
	"max_wal_size=64MB", "min_wal_size=32MB", "shared_buffers=64MB",
	"autovacuum_naptime=3s", "autovacuum_vacuum_cost_delay=0",
	"autovacuum_vacuum_scale_factor=0", "autovacuum_vacuum_threshold=1000",
}

func newStorm(t *testing.T, setting faultSetting) *storm {
	s := &storm{
		site: newSite(t), setting: setting, disk: mountRAMDisk(t, *faultDisk),
		acked: map[jobctx.JobID]bool{}, flows: map[string][]jobctx.JobID{}, noted: map[string]int{},
	}
	direct := filepath.Join(*faultDisk, "remit.db")
	url := direct
	switch setting {
	case onSQLite, onEmbedded:
	case onPostgres, onPgBouncer:
		t.Setenv("TMPDIR", *faultDisk)
		s.postgres = testkit.OwnPostgres(t, stormPostgres...)
		must(t, os.Unsetenv("TMPDIR"))
		addr := s.postgres.Addr
		direct, url = s.postgres.URL, s.postgres.URL
		if setting == onPgBouncer {
			addr = testkit.PgBouncer(t, addr).Addr
			url += "&pgbouncer=true"
		}
		url = strings.Replace(url, s.postgres.Addr, s.through(addr), 1)
	default:
		t.Fatalf("%q is not sqlite, postgres, pgbouncer or embedded", setting)
	}
	s.site = s.with("REMIT_DB=" + url)
	if setting != onEmbedded {
		s.redis = testkit.Redis(t)
		s.site = s.with("REMIT_REDIS=redis://" + s.through(s.redis.Addr))
	}
	s.write("policy.yaml", openPolicy)
	s.applyPlainRoutines()
	s.applyWorkflows()
	s.fleet = newFleet(s.site, setting)
	var err error
	s.store, err = storage.Open(t.Context(), storage.Options{Data: s.dataDir(), URL: direct})
	must(t, err)
	t.Cleanup(func() { _ = s.store.Close() })
	return s
}

// through returns the address of a new wire to a server.
func (s *storm) through(addr string) string {
	w := newWire(s.t, addr)
	s.wires = append(s.wires, w)
	return w.Addr().String()
}

// dice returns the seeded source of one of the round's goroutines.
func dice(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(*faultSeed, stream)) }

// keepDoing repeats an action, with a pause after each time, until stop is called.
func keepDoing(pause time.Duration, action func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		for ctx.Err() == nil {
			action()
			select {
			case <-time.After(pause):
			case <-ctx.Done():
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (s *storm) blow() {
	defer keepDoing(400*time.Millisecond, s.fleet.revive)()
	s.awaitFile("ws/ticks")
	stopLogging := keepDoing(20*time.Second, s.progressSince(time.Now()))
	defer stopLogging()
	s.rage()
	testkit.Await(s.t, "the schedule to be paused", func() bool {
		_, err := s.fleet.api().Pause(s.t.Context(), "tick")
		return err == nil
	})
	s.drain()
	s.startEveryWorkflow() // with no fault and nobody in their way, these must succeed
	s.drain()
	stopLogging()
	s.judge()
	s.judgeSchedule()
	s.judgeWorkflows()
	if s.violations > 0 {
		s.t.Errorf("%d violations", s.violations)
	}
}

// progressSince returns what logs how far the round has come.
func (s *storm) progressSince(start time.Time) func() {
	return func() {
		ended, known := s.endedJobs()
		tallies, err := s.store.Tallies(s.t.Context(), time.Time{})
		if err != nil || !known {
			return
		}
		live := map[jobctx.State]int{}
		for _, tally := range tallies {
			live[tally.State] += tally.Count
		}
		s.t.Logf("%s, %s: %d faults, %d jobs ended, live %v, %d MB on the disk",
			s.setting, time.Since(start).Round(time.Second), s.faults.Load(), ended, live, s.disk.used()>>20)
	}
}

// rage causes the faults, while jobs are submitted and people interfere with them.
func (s *storm) rage() {
	rng, load, crowd := dice(0), dice(1), &crowd{storm: s, rng: dice(2)}
	defer s.harms.Wait()
	defer keepDoing(*faultPace/6, func() { s.feed(load) })()
	defer keepDoing(*faultPace/10, crowd.act)()
	deck := &faultDeck{kinds: s.faultKinds(rng), rng: rng}
	start := time.Now()
	for i := 1; i <= *faultCount; i++ {
		time.Sleep(*faultPace/2 + upTo(rng, *faultPace))
		// On a slow machine the faults wait for the jobs, or most of those would run after the last one.
		const lead = 10
		s.awaitProgress(func() (int, bool) {
			ended, ok := s.endedJobs()
			return jobsDueBy(i-lead) - ended, ok
		})
		deck.draw()()
		s.faults.Add(1)
	}
	s.awaitProgress(func() (int, bool) { return *faultJobs - s.ackedJobs(), true })
	s.t.Logf("%s: %d faults in %s", s.setting, *faultCount, time.Since(start).Round(time.Second))
}

// drain waits for every job to end, and approves what they ask.
func (s *storm) drain() {
	s.awaitProgress(func() (int, bool) {
		s.answerAsks(func() bool { return true })
		live, ok := s.live()
		return live[""], ok
	})
}

// awaitProgress waits until nothing is left, for as long as what is left keeps falling.
func (s *storm) awaitProgress(count func() (left int, known bool)) {
	for least := math.MaxInt; least > 0; {
		testkit.Await(s.t, fmt.Sprintf("progress with the %d jobs that are left", least), func() bool {
			left, known := count()
			if !known || left >= least {
				return false
			}
			least = left
			return true
		})
		if least > 0 {
			time.Sleep(500 * time.Millisecond)
		}
	}
}

// live counts the jobs that have not ended, by routine, and all of them under "".
func (s *storm) live() (counts map[string]int, known bool) {
	tallies, err := s.store.Tallies(s.t.Context(), time.Time{})
	counts = map[string]int{}
	for _, tally := range tallies {
		counts[tally.Routine] += tally.Count
		counts[""] += tally.Count
	}
	return counts, err == nil
}

// eachJob visits a routine's stored jobs, newest first, whether or not they were acknowledged.
func (s *storm) eachJob(routine string, visit func(jobctx.Job, []jobctx.Event)) {
	for filter := (resource.JobFilter{Routine: routine, Limit: 1000}); ; {
		jobs, err := s.store.Jobs(s.t.Context(), filter)
		must(s.t, err)
		if len(jobs) == 0 {
			return
		}
		for _, job := range jobs {
			events, err := s.store.Journal(s.t.Context(), job.ID)
			must(s.t, err)
			visit(job, events)
			filter.Before = job.ID
		}
	}
}

// violatedBy counts a promise that a job broke. It shows the journal, since the database goes with the round.
func (s *storm) violatedBy(job jobctx.Job, events []jobctx.Event, fault, story string) {
	s.t.Helper()
	var journal strings.Builder
	for _, e := range events {
		fmt.Fprintln(&journal, e.Time.Format("15:04:05.000"), e.Type, e.Worker, e.Call, e.Reason, e.Error)
	}
	s.violated("job %s of %s: %s: it is %s (%s), and the record has: %s\n%s",
		job.ID, job.Routine, fault, outcomeOf(job), job.Detail, story, &journal)
}

// violated counts a broken promise, and shows the first ones.
func (s *storm) violated(format string, args ...any) {
	s.t.Helper()
	if s.violations++; s.violations <= 100 {
		s.t.Errorf(format, args...)
	}
}
