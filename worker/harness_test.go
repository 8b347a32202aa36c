package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/store"
	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/worker"
)

var quiet = slog.New(slog.DiscardHandler)

// A rig is a real store, queue and scheduler. Its workers have one tool, note, which records that it ran.
type rig struct {
	*scheduler.Scheduler
	t     *testing.T
	store *store.Store
	tools []tools.Tool

	mu    sync.Mutex
	notes []string
	// during, if set, is the rest of each call of note.
	during func(context.Context, noteParams) error
}

type noteParams struct {
	Text  string `json:"text"`
	Fail  bool   `json:"fail,omitempty"`
	Pause bool   `json:"pause,omitempty"`
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t}
	tool, err := tools.New(tools.Definition[noteParams]{Name: "note", Description: "Notes text.", Run: r.note})
	r.must(err)
	r.tools = []tools.Tool{tool}
	r.store, err = store.Open(t.Context(), store.Options{Data: t.TempDir()})
	r.must(err)
	r.Scheduler, err = scheduler.New(r.store, scheduler.Options{Log: quiet})
	r.must(err)
	done := make(chan error)
	go func() { done <- r.Reconcile(t.Context()) }()
	t.Cleanup(func() { r.must(errors.Join(<-done, r.Close(), r.store.Close())) })
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) note(ctx context.Context, _ *tools.Call, p noteParams) (string, error) {
	r.mu.Lock()
	r.notes = append(r.notes, p.Text)
	during := r.during
	r.mu.Unlock()
	if during != nil {
		if err := during(ctx, p); err != nil {
			return "", err
		}
	}
	if p.Fail {
		return p.Text, errors.New("it was told to fail")
	}
	return p.Text, nil
}

// reset forgets the notes, and sets what calls do from now on.
func (r *rig) reset(during func(context.Context, noteParams) error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes, r.during = nil, during
}

func (r *rig) noted() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.notes)
}

func (r *rig) awaitNotes(count int) {
	r.t.Helper()
	testkit.Await(r.t, "the calls", func() bool { return len(r.noted()) >= count })
}

func (r *rig) policy(revision string) tools.Policy {
	return tools.Policy{Approval: tools.OpenContext(r.tools), Tools: r.tools, Revision: revision}
}

// start runs a worker until the test ends, or until stop, which waits for it.
func (r *rig) start(opts worker.Options) (w *worker.Worker, stop func()) {
	opts.Policy, opts.Log = r.policy(""), quiet
	w, err := worker.New(r.store, opts)
	r.must(err)
	ctx, cancel := context.WithCancel(r.t.Context())
	done := make(chan error)
	go func() { done <- w.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		r.must(<-done)
	})
	r.t.Cleanup(stop)
	<-w.Ready()
	return w, stop
}

func (r *rig) submit(work jobctx.Work) jobctx.JobID {
	r.t.Helper()
	routine := jobctx.Routine{Name: "r", Approval: &jobctx.Context{Tools: []jobctx.ToolName{"note"}}, Work: work}
	job, err := r.Submit(r.t.Context(), routine, scheduler.Request{})
	r.must(err)
	return job.ID
}

func (r *rig) job(id jobctx.JobID) jobctx.Job {
	r.t.Helper()
	job, err := r.store.Job(r.t.Context(), id)
	r.must(err)
	return job
}

func (r *rig) ended(id jobctx.JobID) jobctx.Job {
	r.t.Helper()
	testkit.Await(r.t, "the job's end", func() bool { return r.job(id).State.Ended() })
	return r.job(id)
}

// want waits for a job's end, and checks that and all the calls so far.
func (r *rig) want(id jobctx.JobID, state jobctx.State, reason jobctx.Reason, notes ...string) {
	r.t.Helper()
	if job := r.ended(id); job.State != state || job.Reason != reason {
		r.t.Errorf("the job is %s (%s: %s), want %s (%s)", job.State, job.Reason, job.Detail, state, reason)
	}
	if got := r.noted(); !slices.Equal(got, notes) {
		r.t.Errorf("the calls were %q, want %q", got, notes)
	}
}

func noting(p noteParams) jobctx.Step {
	with, _ := json.Marshal(p)
	return jobctx.Step{Tool: "note", With: with}
}

func steps(texts ...string) (work jobctx.Work) {
	for _, text := range texts {
		work.Steps = append(work.Steps, noting(noteParams{Text: text}))
	}
	return work
}

func untilStopped(ctx context.Context, _ noteParams) error {
	<-ctx.Done()
	return context.Cause(ctx)
}
