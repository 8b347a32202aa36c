// Package worker claims jobs and runs their steps through the gate. It meets
// the scheduler only in Redis and the database.
package worker

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/queue"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/wakeup"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/store"
	"github.com/remit-run/remit/tools"
)

const (
	defaultSlots = 16
	defaultGrace = 30 * time.Second
	// lastWrites is how long a stopping worker tries to record what its calls came to.
	lastWrites = 5 * time.Second
)

// Options configure a worker.
type Options struct {
	Policy tools.Policy
	// Redis is a redis:// or rediss:// URL. Empty means one in memory, shared with this process's scheduler.
	Redis string
	// Name is what `node` pins a job to. Empty means the host's name.
	Name string
	// Queues are those that it takes jobs from. Empty means the default one.
	Queues []string
	// Slots is how many jobs it runs at once. Zero means 16.
	Slots int
	// Grace is how long calls under way may go on once Run's context ends. Zero means 30 seconds.
	Grace time.Duration
	// Foreground makes it take only the jobs that are reserved for its ID.
	Foreground bool
	// Log is nil for slog's default.
	Log *slog.Logger
}

// A Worker runs jobs.
type Worker struct {
	store jobStore
	opts  Options
	log   *slog.Logger
	self  resource.Worker
	setup atomic.Pointer[setup]
	ready chan struct{}

	folders  folderGuard
	protects []string // as of the last heartbeat
	// started tells an idle lease keeper that there is a job to watch.
	started chan struct{}
	free    chan struct{} // holds a token for each free slot
	idle    chan func()   // received from by goroutines whose job has ended
	claims  sync.WaitGroup
	jobs    sync.WaitGroup
	// commands counts those that are running, or whose result still has time to be written.
	commands atomic.Int32

	mu      sync.Mutex
	running map[leaseKey]*run
	covered time.Time // until when the last heartbeat covers a job that is claimed now
}

// A setup is a policy in force.
type setup struct {
	host   execution.Host
	digest string
}

// New returns a worker. It starts nothing.
func New(public *store.Store, opts Options) (*Worker, error) {
	st := (*storage.Store)(public)
	if opts.Slots < 0 {
		return nil, fmt.Errorf("a worker cannot have %d slots", opts.Slots)
	}
	hostname, _ := os.Hostname() // a worker can do without one
	w := &Worker{
		store: st, opts: opts, log: cmp.Or(opts.Log, slog.Default()),
		self:  st.NewWorker(cmp.Or(opts.Name, hostname, "worker")),
		ready: make(chan struct{}), started: make(chan struct{}, 1), idle: make(chan func()),
		running: map[leaseKey]*run{},
	}
	w.self.Slots, w.self.Foreground = cmp.Or(opts.Slots, defaultSlots), opts.Foreground
	w.self.Queues = opts.Queues
	if len(opts.Queues) == 0 {
		w.self.Queues = []string{resource.DefaultQueue}
	}
	w.free = make(chan struct{}, w.self.Slots)
	w.release(w.self.Slots)
	return w, w.SetPolicy(opts.Policy)
}

// SetPolicy replaces the policy. A running job is handed back after its present
// call, and carries on under the new one. After an error the old one stays.
func (w *Worker) SetPolicy(policy tools.Policy) error {
	host, err := policy.Host(w.store.Location())
	if err != nil {
		return err
	}
	text, err := json.Marshal(policy.Approval)
	if err != nil {
		return err
	}
	digest := fmt.Sprintf("%.6x", sha256.Sum256(append(text, policy.Revision...)))
	host.OfferBuilt(w.store)
	w.folders.add(host)
	next := &setup{host, digest}
	if old := w.setup.Swap(next); old != nil && old.digest != next.digest {
		w.drain(jobctx.ReasonPolicyChanged)
	}
	return nil
}

// ID names the worker to a scheduler that reserves a job for it.
func (w *Worker) ID() jobctx.WorkerID { return w.self.ID }

// Ready closes once the worker is on record and takes jobs.
func (w *Worker) Ready() <-chan struct{} { return w.ready }

// Run works until ctx ends. Calls under way then get the grace period to finish,
// and unfinished jobs are handed back. It may be called once.
func (w *Worker) Run(ctx context.Context) error {
	q, err := queue.Open(w.opts.Redis, w.store.Location().Installation)
	if err != nil {
		return err
	}
	if err := w.renew(ctx); err != nil {
		return errors.Join(err, q.Close())
	}
	if !w.self.Foreground {
		w.announce(ctx)
	}
	recording, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	var keeper sync.WaitGroup
	keeper.Go(func() { w.keepLeases(recording) })

	stopDraining := context.AfterFunc(ctx, func() { w.drain(jobctx.ReasonShutdown) })
	defer stopDraining()
	err = q.Consume(ctx, queue.Consumer{
		Subqueues: storage.SubqueuesOf(w.self), Room: w.room, Log: w.log, Ready: func() { close(w.ready) },
		Take: func(ctx context.Context, envelopes [][]byte) [][]byte { return w.take(ctx, recording, envelopes) },
	})

	w.claims.Wait()
	w.drain(jobctx.ReasonShutdown)
	grace := cmp.Or(w.opts.Grace, defaultGrace)
	defer time.AfterFunc(grace, w.Abort).Stop()
	defer time.AfterFunc(grace+lastWrites, func() {
		// The worker waits for a command's stop_grace, and so must the writing of its result.
		for w.commands.Load() > 0 && wakeup.Sleep(recording, watchEvery) {
		}
		giveUp()
	}).Stop()
	close(w.idle)
	w.jobs.Wait()
	giveUp()
	keeper.Wait()
	if err := w.store.Retire(context.WithoutCancel(ctx), w.self.ID); err != nil {
		w.log.Warn("cannot sign off; the worker's leases will run out instead", "error", err)
	}
	return errors.Join(err, q.Close())
}

// announce logs the worker's start, and warns if another has its name, since `node` would then pin a job to either.
func (w *Worker) announce(ctx context.Context) {
	mechanism, _ := w.setup.Load().host.Probe()
	w.log.Info("worker started",
		"name", w.self.Name, "queues", w.self.Queues, "slots", w.self.Slots, "sandbox", mechanism)
	others, _ := w.store.Workers(ctx) // the lease keeper reports a database that is away
	if slices.ContainsFunc(others, func(o resource.Worker) bool {
		return o.Alive && !o.Foreground && o.Name == w.self.Name && o.Machine != w.self.Machine
	}) {
		w.log.Warn("a worker on another machine has this name, so jobs pinned to it may go to either; "+
			"give one another --name", "name", w.self.Name)
	}
}

// Abort ends the calls under way without the grace period. Each counts as interrupted.
// A command still gets its stop_grace, until Abort is called again.
func (w *Worker) Abort() {
	w.each(func(r *run) {
		r.stop(&execution.Suspend{Reason: jobctx.ReasonShutdown, Detail: "the worker was shutting down"})
	})
}

// drain lets each job's present call finish, and starts no other.
func (w *Worker) drain(why jobctx.Reason) {
	w.each(func(r *run) { r.drained.Store(&why) })
}

func (w *Worker) each(do func(*run)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range w.running {
		do(r)
	}
}
