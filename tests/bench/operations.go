package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

func (s site) open(b *bench, db string) *storage.Store {
	return get(storage.Open(b.ctx, storage.Options{Data: filepath.Join(s.dir, "data"), URL: db}))
}

func (b *bench) recovery() {
	var moved, resumed []time.Duration
	for range *rounds {
		moved, resumed = append(moved, b.killedWorker()), append(resumed, b.wipedRedis())
	}
	span("kill -9 to the job carrying on elsewhere, slowest", slices.Max(moved))
	span("Redis wiped: the longest pause in dispatch", slices.Max(resumed))
}

func (b *bench) killedWorker() time.Duration {
	s := b.site(get(b.postgres.Database()), b.redis.URL)
	s.write("ws/log", "")
	s.apply("workspace: ws\nportable: true\napproval: {tools: [shell]}\n" +
		"steps: [{shell: 'echo >> log; sleep 60', retries: 1}]")
	starts := func() int { return len(get(os.ReadFile(filepath.Join(s.dir, "ws/log")))) }
	first := s.serve()
	defer first.kill()
	s.run("trigger", "noop")
	await(func() bool { return starts() == 1 })
	defer s.serve("--data", b.folder()).kill()
	first.kill()
	began := time.Now()
	await(func() bool { return starts() == 2 })
	return time.Since(began)
}

// wipedRedis empties the Redis that holds a running server's backlog.
// It returns the longest gap between two jobs' starts.
func (b *bench) wipedRedis() (gap time.Duration) {
	const nap = 100 * time.Millisecond
	s := b.site("", b.redis.URL)
	s.apply(fmt.Sprintf("approval: {tools: [shell], exec: host}\nsteps: [{shell: sleep %g}]", nap.Seconds()))
	defer s.serve("--slots", "2").kill()
	s.write("batch.jsonl", strings.Repeat("{}\n", 60))
	s.run("trigger", "noop", "--batch", "batch.jsonl")
	st := s.open(b, "")
	defer func() { must(st.Close()) }()
	// A worker that holds envelopes hands them back, which would undo a single wipe.
	for range 20 {
		time.Sleep(7 * time.Millisecond)
		must(b.redis.Wipe())
	}
	if queued := get(st.Jobs(b.ctx, resource.JobFilter{State: jobctx.Queued, Limit: 60})); len(queued) < 30 {
		panic("most jobs had started before the last wipe, so it lost too little")
	}
	await(func() bool { return len(get(st.Tallies(b.ctx, time.Time{}))) == 0 })
	jobs := get(st.Jobs(b.ctx, resource.JobFilter{Limit: 60}))
	slices.SortFunc(jobs, func(a, b jobctx.Job) int { return a.StartedAt.Compare(b.StartedAt) })
	for i := range jobs[1:] {
		gap = max(gap, jobs[i+1].StartedAt.Sub(jobs[i].StartedAt))
	}
	return gap
}

func (p server) atRest(what string) {
	const period = 30 * time.Second
	time.Sleep(5 * time.Second)
	before := p.cpu()
	time.Sleep(period)
	fmt.Printf("  %-52s %8.2f%% of a core, %s\n", what, 100*(p.cpu()-before).Seconds()/period.Seconds(), p.memory())
}

func (b *bench) idle() {
	s := b.site("", "")
	p := s.serve("--slots", "16")
	p.atRest("an idle server, from the binary as it is")
	p.kill()
	// The kernel may keep a file that has just been linked in pages of 2 MB, each resident once any of it is used.
	s.binary = filepath.Join(s.dir, "remit")
	must(exec.Command("dd", "if="+*binary, "of="+s.binary, "bs=64k").Run())
	must(os.Chmod(s.binary, 0o755))
	p = s.serve("--slots", "16")
	p.atRest("from a copy, as an archive installs it")
	p.kill()

	const routines = 10000
	due := time.Now().Add(2 * time.Minute).Truncate(time.Minute).UTC()
	for i := range routines {
		routine := fmt.Sprintf("schedule: %d %d * * *\nsteps: [{tool: time}]", due.Minute(), due.Hour())
		s.write(fmt.Sprintf("routines/r%d.yaml", i), routine)
	}
	p = s.serve("--slots", "16", "--routines", "routines")
	defer p.kill()
	p.atRest("with 10,000 routines")
	time.Sleep(time.Until(due.Add(10 * time.Second)))
	st := s.open(b, "")
	defer func() { must(st.Close()) }()
	all := get(st.Jobs(b.ctx, resource.JobFilter{Limit: 2 * routines}))
	if len(all) != routines {
		panic(fmt.Sprintf("%d jobs for %d routines", len(all), routines))
	}
	span("all due together, to the last one queued", all[0].CreatedAt.Sub(due))
	lastEnded := slices.MaxFunc(all, func(a, b jobctx.Job) int { return a.EndedAt.Compare(b.EndedAt) })
	span("and to the last one finished", lastEnded.EndedAt.Sub(due))
}

// history fills a database through one server on the embedded Redis, and then races it against empty ones.
func (b *bench) history() {
	full, small := b.site("", ""), b.site("", "")
	full.apply(noopRoutine)
	small.apply(noopRoutine)
	p := full.serve()
	defer p.kill()
	for tenth := 1; tenth <= 10; tenth++ {
		if full.batch(*stored / 10); tenth%3 == 1 {
			fmt.Printf("  %-52s %s\n", fmt.Sprintf("the server after %d jobs", tenth**stored/10), p.memory())
		}
	}
	p.kill()
	p = small.serve()
	small.batch(100)
	p.kill()
	r := b.race(*jobs, b.remit("Remit, an empty database", *slots, b.folder, onSQLite, b.redis.URL),
		b.remit("Remit, with the jobs stored", *slots,
			func() string { return filepath.Join(full.dir, "data") }, onSQLite, b.redis.URL))
	ratio("full to empty", r[1], r[0])
	for name, args := range map[string]func(id string) []string{
		"jobs":                 func(string) []string { return []string{"jobs"} },
		"jobs --state failed":  func(string) []string { return []string{"jobs", "--state", "failed"} },
		"show ID":              func(id string) []string { return []string{"show", id} },
		"show, by id's start":  func(id string) []string { return []string{"show", id[:14]} },
		"show, by id's ending": func(id string) []string { return []string{"show", id[12:]} },
	} {
		var took [2][]time.Duration
		for range 15 {
			for i, s := range []site{small, full} {
				out, _ := s.run("jobs", "--limit", "1")
				_, d := s.run(args(strings.Fields(strings.Split(out, "\n")[1])[0])...)
				took[i] = append(took[i], d)
			}
		}
		ratio(name+": time when full to time when small", median(took[1]).Seconds(), median(took[0]).Seconds())
	}
}
