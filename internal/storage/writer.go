package storage

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remit-run/remit/internal/audit"
)

// A writer commits the busiest writes in batches: whatever is waiting goes into
// one transaction, with no timer. It has no goroutine of its own. The first
// caller of each batch commits it, once the batch before is done.
type writer struct {
	turn   sync.Mutex    // held while a batch commits
	shared bool          // the last batch had several members; guarded by turn
	took   time.Duration // to commit it; likewise

	mu   sync.Mutex
	open *batch
}

// writers has the writer for each kind of work. They touch different rows, so PostgreSQL
// commits them side by side. SQLite takes one transaction at a time, and has one for all.
type writers struct{ submissions, claims, journal *writer }

func newWriters(d dialect) writers {
	if d.postgres {
		return writers{new(writer), new(writer), new(writer)}
	}
	w := new(writer)
	return writers{w, w, w}
}

// A batch is the work of one transaction.
type batch struct {
	submissions []*submission
	claims      []*claim
	writes      []*journalWrite
	members     atomic.Int32 // the callers who wait for it
	done        chan struct{}
	err         error
}

// commit adds work to a writer's open batch and waits until that is durable.
func (s *Store) commit(ctx context.Context, w *writer, join func(*batch)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w.mu.Lock()
	first := w.open == nil
	if first {
		w.open = &batch{done: make(chan struct{})}
	}
	b := w.open
	join(b)
	b.members.Add(1)
	w.mu.Unlock()
	if !first {
		<-b.done
		return b.err
	}

	w.turn.Lock()
	defer w.turn.Unlock()
	defer close(b.done)
	w.gather(b)
	w.mu.Lock()
	w.open = nil
	w.mu.Unlock()
	began := time.Now()
	b.err = s.transact(audit.Without(context.WithoutCancel(ctx)), b.apply) // the batch is not its first caller's alone
	w.shared, w.took = b.members.Load() > 1, time.Since(began)
	return b.err
}

// lull is how long a batch must have had no newcomer before it is taken as complete.
const lull = 60 * time.Microsecond

// gather lets those whom the last batch released write again, so that they need not wait for a second sync.
// It yields and does not sleep, because a timer is no finer than the sync that it would save.
func (w *writer) gather(b *batch) {
	began := time.Now()
	members, grown := b.members.Load(), began
	for runtime.Gosched(); w.shared && time.Since(began) < min(w.took, maxGather); runtime.Gosched() {
		if now := b.members.Load(); now > members {
			members, grown = now, time.Now()
		} else if time.Since(grown) > lull {
			return
		}
	}
}

const maxGather = 2 * time.Millisecond

func (b *batch) apply(t tx) error {
	if err := t.record(b.writes); err != nil {
		return err
	}
	if err := t.claim(b.claims); err != nil {
		return err
	}
	return t.submit(b.submissions)
}
