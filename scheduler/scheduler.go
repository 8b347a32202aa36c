// Package scheduler submits jobs, fires schedules, takes people's decisions and
// keeps Redis in step with the database. Any number may run on one database,
// with no leader. Commands and the HTTP API call the same methods.
package scheduler

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/remit-run/remit/internal/queue"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/wakeup"
	"github.com/remit-run/remit/store"
)

const (
	defaultKeep = 30 * 24 * time.Hour
	defaultAway = time.Hour
)

// ErrInvalid is wrapped by every error that is the fault of what the caller asked for.
var ErrInvalid = refusal.ErrInvalid

// Options configure a scheduler.
type Options struct {
	// Redis is a redis:// or rediss:// URL. Empty means one in memory, shared with
	// this process's workers; workers of other processes then find jobs in the database.
	Redis string
	// Keep is how long finished jobs are kept. Zero means 30 days.
	Keep time.Duration
	// Away is how long a machine may stay away before the jobs tied to it fail. Zero means an hour.
	Away time.Duration
	// Log is nil for slog's default.
	Log *slog.Logger
}

// A sender is the sending side of a queue.Queue. With the struct itself in a Scheduler, the compiler
// would go through go-redis's thousands of methods again for each importer of this package, at seconds each.
type sender interface {
	Post(subqueue queue.Subqueue, envelope []byte)
	Send(ctx context.Context, subqueue queue.Subqueue, envelopes [][]byte) error
	Reaches(subqueue queue.Subqueue) bool
	Empty(ctx context.Context, subqueue queue.Subqueue) (bool, error)
	Turn(ctx context.Context, subqueue queue.Subqueue, period time.Duration) (bool, error)
	Wiped(ctx context.Context) (bool, error)
	Ping(ctx context.Context) error
	Close() error
}

// A Scheduler is safe for concurrent use. All its methods work without Run.
type Scheduler struct {
	store    *storage.Store
	queue    sender
	opts     Options
	log      *slog.Logger
	routines sync.Map // name to *store.Routine, as last read; a submission checks the version
	pruned   bool     // jobs have gone since scratch folders were last looked at; only pruneJobs uses it
}

// New returns a scheduler. It starts nothing, and does not yet connect to Redis.
func New(public *store.Store, opts Options) (*Scheduler, error) {
	st := (*storage.Store)(public)
	q, err := queue.Open(opts.Redis, st.Location().Installation)
	if err != nil {
		return nil, refusal.Invalidf("%v", err)
	}
	opts.Keep, opts.Away = cmp.Or(opts.Keep, defaultKeep), cmp.Or(opts.Away, defaultAway)
	return &Scheduler{store: st, queue: q, opts: opts, log: cmp.Or(opts.Log, slog.Default())}, nil
}

// Close sends what has yet to reach Redis, and disconnects from it. The store stays open.
func (s *Scheduler) Close() error { return s.queue.Close() }

// Ping reports whether the database answers, and Redis takes writes.
func (s *Scheduler) Ping(ctx context.Context) error {
	return errors.Join(s.store.Ping(ctx), s.queue.Ping(ctx))
}

// Run fires schedules, prunes old jobs and reconciles until ctx ends. It outlasts outages of the database and Redis.
func (s *Scheduler) Run(ctx context.Context) error {
	var loops sync.WaitGroup
	defer loops.Wait()
	for what, run := range map[string]pass{
		"fire schedules":                  (&firingLoop{Scheduler: s}).pass,
		"prune old jobs":                  s.pruneJobs,
		"look for jobs that cannot start": (&stallWatcher{Scheduler: s}).pass,
		"look for overdue routines":       every(expectEvery, s.store.NoteOverdue),
		"look for late jobs":              every(expectEvery, s.store.NoteLate),
	} {
		loops.Go(func() { s.repeat(ctx, what, run, nil) })
	}
	return s.Reconcile(ctx)
}

// Reconcile does the part of Run that jobs under way depend on: it dispatches what
// Redis lacks, takes back the jobs of dead workers and expires asks, until ctx ends.
func (s *Scheduler) Reconcile(ctx context.Context) error {
	var loops sync.WaitGroup
	defer loops.Wait()
	woken := s.store.Dispatchable()
	loops.Go(func() {
		if err := s.wakeFile().listen(ctx, woken); err != nil {
			s.log.Debug("jobs from other processes are found by polling alone", "error", err)
		}
	})
	for what, run := range map[string]pass{
		"remove unused scratch folders": s.pruneScratch,
		"remove unused home folders":    s.pruneHomes,
		"finish revocations":            every(reapEvery, s.store.FinishRevocations),
		"expire leases and asks":        (&reaper{Scheduler: s}).pass,
	} {
		loops.Go(func() { s.repeat(ctx, what, run, nil) })
	}
	s.repeat(ctx, "dispatch jobs", (&dispatcher{Scheduler: s}).pass, woken)
	return nil
}

const (
	errorPause  = 250 * time.Millisecond
	passTimeout = 30 * time.Second
	expectEvery = time.Second
)

// A pass is one round of a loop. It returns how long to wait before the next.
type pass func(context.Context) (time.Duration, error)

// every returns a pass that comes round at a steady period.
func every(period time.Duration, run func(context.Context) error) pass {
	return func(ctx context.Context) (time.Duration, error) {
		err := run(ctx)
		return wakeup.Next(period), err
	}
}

// repeat runs a pass, waits as long as it says or until it is woken, and runs it again.
// It logs when passes start and stop failing.
func (s *Scheduler) repeat(ctx context.Context, what string, run pass, wake <-chan struct{}) {
	var wait time.Duration
	for failing := false; wakeup.Await(ctx, wait, wake); {
		bounded, cancel := context.WithTimeout(ctx, passTimeout)
		var err error
		wait, err = run(bounded)
		cancel()
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && !failing:
			s.log.Warn("cannot "+what+"; trying again", "error", err)
		case err == nil && failing:
			s.log.Info("can " + what + " again")
		}
		failing = err != nil
		if failing {
			wait = max(wait, errorPause)
		}

	}
}
