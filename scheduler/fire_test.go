package scheduler

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/store"
)

func TestMain(m *testing.M) {
	code := m.Run()
	testkit.Shutdown()
	os.Exit(code)
}

// A rig is a scheduler on a clock that the test sets. No worker takes its jobs.
type rig struct {
	*firingLoop
	t   *testing.T
	now time.Time
}

var midnight = time.Date(2027, 6, 1, 0, 0, 0, 0, time.UTC)

func newRig(t *testing.T, url string, r jobctx.Routine) *rig {
	g := &rig{t: t, now: midnight}
	st, err := storage.Open(t.Context(), storage.Options{Data: t.TempDir(), URL: url, Clock: func() time.Time { return g.now }})
	g.must(err)
	s, err := New((*store.Store)(st), Options{Log: slog.New(slog.DiscardHandler)})
	g.must(err)
	t.Cleanup(func() { g.must(errors.Join(s.Close(), st.Close())) })
	g.firingLoop = &firingLoop{Scheduler: s}
	r.Name, r.Steps = "r", []jobctx.Step{{Tool: "time"}}
	g.must(s.Apply(t.Context(), "tester", r))
	g.jump(0)
	return g
}

func (g *rig) must(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

// jump sets the clock to a time after midnight, as a sleep or a correction would, and makes a pass.
func (g *rig) jump(to time.Duration) {
	g.now = midnight.Add(to)
	_, err := g.pass(g.t.Context())
	g.must(err)
}

// reach is jump for a scheduler that was awake just before.
func (g *rig) reach(to time.Duration) {
	g.jump(to - time.Second)
	g.jump(to)
}

// want checks the records, oldest first, each as its slot's hour and its fate.
func (g *rig) want(want string) {
	g.t.Helper()
	jobs, err := g.store.Jobs(g.t.Context(), resource.JobFilter{})
	g.must(err)
	var got []string
	for _, j := range slices.Backward(jobs) {
		got = append(got, strings.TrimSuffix(fmt.Sprintf("%g:%s*%d", j.ScheduledAt.Sub(midnight).Hours(), cmp.Or(string(j.Reason), "run"), max(1, j.Missed)), "*1"))
	}
	if strings.Join(got, " ") != want {
		g.t.Fatalf("records: %s\nwant:    %s", strings.Join(got, " "), want)
	}
}

func TestCatchup(t *testing.T) {
	const hourly, hour = "0 * * * *", time.Hour
	for name, tt := range map[string]struct {
		routine jobctx.Routine
		wake    time.Duration
		want    string
	}{
		"last":            {jobctx.Routine{Schedule: hourly}, 3*hour + time.Minute, "1:missed 2:missed 3:run"},
		"last, on a slot": {jobctx.Routine{Schedule: hourly}, 3 * hour, "1:missed 2:missed 3:run"},
		"none":            {jobctx.Routine{Schedule: hourly, Catchup: jobctx.CatchupNone}, 2*hour + time.Minute, "1:missed 2:missed"},
		"all":             {jobctx.Routine{Schedule: hourly, Catchup: jobctx.CatchupAll}, 3*hour + time.Minute, "1:run 2:run 3:run"},
		"all, on a slot":  {jobctx.Routine{Schedule: hourly, Catchup: jobctx.CatchupAll}, 2 * hour, "1:run 2:run"},
		"window": {
			jobctx.Routine{Schedule: hourly, Catchup: jobctx.CatchupAll, CatchupWindow: jobctx.Duration(2 * hour)}, 100*hour + time.Minute, "1:missed*98 99:run 100:run",
		},
		"past the window": {jobctx.Routine{Schedule: "@weekly"}, 150 * hour, "120:missed"},
		"a year":          {jobctx.Routine{Schedule: "* * * * *", Catchup: jobctx.CatchupNone, Timezone: "Europe/Berlin"}, 8760*hour + time.Second, "0.016666666666666666:missed*525600"},
		"once":            {jobctx.Routine{At: midnight.Add(hour)}, 5 * hour, "1:run"},
		"once, before":    {jobctx.Routine{At: midnight.Add(-hour)}, 5 * hour, ""},
	} {
		for db, url := range map[string]func(testing.TB) string{"sqlite": func(testing.TB) string { return "" }, "postgres": testkit.Postgres} {
			t.Run(name+"/"+db, func(t *testing.T) {
				g := newRig(t, url(t), tt.routine)
				g.jump(tt.wake)
				g.jump(tt.wake)
				g.want(tt.want)
			})
		}
	}
}

func TestOverlapGovernsSlotsAndOnlyThenTriggers(t *testing.T) {
	for overlap, want := range map[jobctx.Overlap]string{
		"": "1:run 2:overlap", jobctx.OverlapSkip: "1:run 2:overlap", jobctx.OverlapReplace: "1:replaced 2:run", jobctx.OverlapAllow: "1:run 2:run",
	} {
		g := newRig(t, "", jobctx.Routine{Schedule: "@hourly", Overlap: overlap})
		g.reach(time.Hour)
		g.reach(2 * time.Hour)
		g.want(want)
		job, err := g.Trigger(t.Context(), "r", Request{})
		g.must(err)
		batch, err := g.TriggerBatch(t.Context(), "r", []jobctx.Vars{nil, nil})
		g.must(err)
		if (job.State == jobctx.Skipped) != (overlap == jobctx.OverlapSkip) || batch[0].State != jobctx.Queued || batch[1].State != jobctx.Queued {
			t.Errorf("overlap %q: a trigger is %s, and a batch %s and %s", overlap, job.State, batch[0].State, batch[1].State)
		}
	}
}

func TestClockGoingBackRepeatsNoSlotAndLosesNone(t *testing.T) {
	g := newRig(t, "", jobctx.Routine{Schedule: "@hourly", Overlap: jobctx.OverlapAllow})
	g.reach(time.Hour)
	g.jump(30 * time.Minute)
	g.reach(time.Hour)
	g.want("1:run")
	g.jump(1000*time.Hour + time.Minute) // a wrong clock
	g.jump(30 * time.Minute)
	g.reach(time.Hour)
	g.reach(2 * time.Hour)
	g.want("1:run 2:missed*998 1000:run 2:run")
}

func TestAShortSleepRunsTheLatestSlot(t *testing.T) {
	g := newRig(t, "", jobctx.Routine{Schedule: "@every 9s"})
	g.jump(28 * time.Second)
	g.want("0.0025:missed 0.005:missed 0.0075:run")
}

func TestResumedRoutineDoesNotCatchUp(t *testing.T) {
	g := newRig(t, "", jobctx.Routine{Schedule: "@hourly", Catchup: jobctx.CatchupAll})
	g.must(g.Pause(t.Context(), "r", "tester"))
	g.reach(5*time.Hour + time.Minute)
	g.must(g.Resume(t.Context(), "r", "tester"))
	g.reach(6 * time.Hour)
	g.want("6:run")
}

func TestJitterDelaysASlotByTheSameAmount(t *testing.T) {
	r := jobctx.Routine{Name: "r", Schedule: "@hourly", Jitter: jobctx.Duration(30 * time.Minute), Overlap: jobctx.OverlapAllow, Catchup: jobctx.CatchupNone}
	delay := routines.Jitter(&r)
	if other := routines.Jitter(&jobctx.Routine{Name: "s", Jitter: r.Jitter}); delay <= time.Second || delay >= 30*time.Minute || other == delay {
		t.Fatalf("delays %s and %s", delay, other)
	}
	g := newRig(t, "", r)
	g.reach(time.Hour + delay - time.Millisecond)
	g.want("")
	g.jump(time.Hour + delay)
	g.reach(2*time.Hour + delay)
	g.want("1:run 2:run")
}

func TestOldJobsAndTheirScratchFoldersArePruned(t *testing.T) {
	g := newRig(t, "", jobctx.Routine{})
	jobs, err := g.TriggerBatch(t.Context(), "r", make([]jobctx.Vars, 300))
	g.must(err)
	folder := func(j jobctx.Job) string { return filepath.Join(g.store.Location().Scratches(), string(j.ID)) }
	for i, j := range jobs {
		if i < 2 {
			g.must(errors.Join(os.MkdirAll(folder(j)+"/a/b", 0o700), os.Chmod(folder(j)+"/a", 0o500)))
		}
		if i > 0 {
			g.must(g.store.Cancel(t.Context(), j.ID))
		}
	}
	t.Cleanup(func() { g.must(removeTree(folder(jobs[0]))) })
	for days, want := range []int{29: 300, 31: 1} {
		g.now = midnight.AddDate(0, 0, days)
		for wait := prunePause; want > 0 && wait == prunePause; {
			wait, err = g.pruneJobs(t.Context())
			g.must(err)
		}
		if left, err := g.store.Jobs(t.Context(), resource.JobFilter{Limit: 1000}); want > 0 && len(left) != want {
			t.Fatalf("after %d days, %d jobs are left (%v)", days, len(left), err)
		}
	}
	_, live := os.Stat(folder(jobs[0]))
	if _, old := os.Stat(folder(jobs[1])); live != nil || old == nil {
		t.Errorf("the live job's folder: %v; the old one's: %v", live, old)
	}
}
