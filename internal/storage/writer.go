package storage

import (
	"context"
	"runtime"
	"sync"

	"github.com/remit-run/remit/internal/audit"
)

// A writer commits the busiest writes in batches: whatever is waiting goes into
// one transaction, with no timer. It has no goroutine of its own. The first
// caller of each batch commits it, once the batch before is done.
type writer struct {
	turn sync.Mutex // held while a batch commits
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
	w.mu.Unlock()
	if !first {
		<-b.done
		return b.err
	}

	w.turn.Lock()
	defer w.turn.Unlock()
	defer close(b.done)
	runtime.Gosched() // those whom the last batch released are about to write again
	w.mu.Lock()
	w.open = nil
	w.mu.Unlock()
	b.err = s.transact(audit.Without(context.WithoutCancel(ctx)), b.apply) // the batch is not its first caller's alone
	return b.err
}

func (b *batch) apply(t tx) error {
	if err := t.record(b.writes); err != nil {
		return err
	}
	if err := t.claim(b.claims); err != nil {
		return err
	}
	return t.submit(b.submissions)
}
