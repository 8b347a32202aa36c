package storage

import (
	"context"
	"runtime"
	"sync"
)

// A writer commits the busiest writes in batches: whatever is waiting goes into
// one transaction, with no timer. It has no goroutine of its own. The first
// caller of each batch commits it, once the batch before is done.
type writer struct {
	turn sync.Mutex // held while a batch commits
	mu   sync.Mutex
	open *batch
}

// A batch is the work of one transaction.
type batch struct {
	submissions []*submission
	claims      []*claim
	entries     []*entry
	done        chan struct{}
	err         error
}

// commit adds work to the open batch and waits until that is durable.
func (s *Store) commit(ctx context.Context, join func(*batch)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	w := &s.writer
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
	b.err = s.transact(context.WithoutCancel(ctx), b.apply)
	return b.err
}

func (b *batch) apply(t tx) error {
	if err := t.record(b.entries); err != nil {
		return err
	}
	for _, c := range b.claims {
		if err := t.claim(c); err != nil {
			return err
		}
	}
	return t.submit(b.submissions)
}
