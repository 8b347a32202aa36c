package storage

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

// errLeaseLost reports a write by a worker that no longer has the job. Nothing was written.
var errLeaseLost = refusal.Conflictf("the job's lease was lost")

// A Lease is the right to write to one running job. Every write carries its
// fencing number, and is refused once the job has been given to another.
// Writes outlast a database outage: they are tried until their context ends.
type Lease struct {
	store *Store
	row   *jobRow

	mu        sync.Mutex
	seq, part int64
	unwritten []byte   // events that are recorded, as lines of JSON
	effects   []effect // of those events
	ancestors []string // whose budgets the job draws on
	ruleset   *ruleset
	pin       bool
	doubtful  bool // a write has failed, and may have been committed all the same
	err       error
}

// ID returns the leased job's id.
func (l *Lease) ID() jobctx.JobID { return jobctx.JobID(l.row.ID) }

// Fence returns the lease's fencing number, which grows with every claim of the job.
func (l *Lease) Fence() int64 { return l.row.Fence }

// Record adds an event to those that the next write makes durable. Private is as in Entry.
func (l *Lease) Record(event jobctx.Event, private []byte) {
	l.RecordWith(execution.Entry{Event: event, Private: private}, execution.Effect{})
}

// RecordWith is Record for an event that has an effect. One write makes both durable, so it happens once.
func (l *Lease) RecordWith(e execution.Entry, caused execution.Effect) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.seq, l.part = l.seq+1, 0
	e.Seq, e.Time = l.seq, l.store.Now()
	if caused.Message != "" || len(caused.Remember) > 0 || len(l.ancestors) > 0 && e.Usage != (jobctx.Usage{}) {
		l.effects = append(l.effects, effect{caused, e.Seq, e.Usage, l.ancestors})
	}
	var digest string
	var err error
	if e.Type == jobctx.JobStart {
		if l.ruleset, err = l.store.extract(&e.Event); err == nil {
			digest = l.ruleset.digest
		}
	}
	if err == nil {
		l.unwritten, err = l.store.encode(l.unwritten, &e, digest)
	}
	if err != nil {
		l.err = refusal.Conflictf("record %s: %v", e.Type, err)
	}
}

// PinToMachine makes the next write pin the job to this machine.
func (l *Lease) PinToMachine() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pin = l.row.Machine == ""
}

// A journalWrite is one lease's part of a batch.
type journalWrite struct {
	job       *jobRow // as it was claimed
	rows      []journalRow
	effects   []effect
	ruleset   *ruleset
	usedUntil time.Time // of the ruleset
	pin       bool
	end       *ending
	again     bool // its rows may be stored already

	leased bool          // set by the transaction
	stop   jobctx.Reason // likewise
}

// Flush makes the recorded events durable. It returns the reason, if the job has been told to stop.
func (l *Lease) Flush(ctx context.Context) (stop jobctx.Reason, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.nextWrite()
	err = l.write(ctx, e, nil)
	return e.stop, err
}

// Log adds a piece of a call's output to the job's log.
func (l *Lease) Log(ctx context.Context, call jobctx.Position, text string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	body, err := l.store.encode(nil, &execution.Entry{
		Event: jobctx.Event{Seq: l.seq, Time: l.store.Now(), Type: jobctx.CallOutput, Call: call, Output: text},
	}, "")
	if err != nil {
		return err
	}
	e := l.nextWrite()
	l.part++
	e.rows = append(e.rows, journalRow{l.row.ID, l.seq, l.part, body})
	return l.write(ctx, e, nil)
}

// End ends the lease, and gives the job its final state unless it has children to stop or a finally to run.
func (l *Lease) End(ctx context.Context, state jobctx.State, reason jobctx.Reason, detail string) error {
	if !jobctx.Running.CanBecome(state) || !state.Ended() {
		return fmt.Errorf("a running job cannot end as %q", state)
	}
	if !l.row.endsAtOnce() {
		return l.giveUp(ctx, func(t tx, row *jobRow) error { return t.end(row, ending{state, reason, detail}) })
	}
	l.Record(ending{state, reason, detail}.event(), nil)
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.nextWrite()
	e.end = &ending{state, reason, storable(detail)}
	if l.row.Fence > 1 {
		l.store.journals.take(l.row.ID)
	}
	return l.write(ctx, e, nil)
}

func (l *Lease) nextWrite() *journalWrite {
	e := &journalWrite{job: l.row, pin: l.pin, effects: l.effects}
	if len(l.unwritten) > 0 {
		e.rows = []journalRow{{Job: l.row.ID, Seq: l.seq, Body: l.unwritten}}
	}
	if l.ruleset != nil {
		now := l.store.Now()
		until, stored := l.store.rulesets.Load(l.ruleset.digest)
		if !stored || now.After(until.(time.Time)) {
			e.ruleset, e.usedUntil = l.ruleset, now.Add(rulesetRenewal)
		}
	}
	return e
}

// write commits a journalWrite in the next batch or, with more to do, in a transaction of its own.
func (l *Lease) write(ctx context.Context, e *journalWrite, more func(tx) error) error {
	if l.err != nil {
		return l.err
	}
	err := persist(ctx, func() (err error) {
		e.again = l.doubtful
		defer func() { l.doubtful = l.doubtful || err != nil }()
		if more == nil {
			return l.store.commit(ctx, l.store.writers.journal, func(b *batch) { b.writes = append(b.writes, e) })
		}
		return l.store.transact(ctx, func(t tx) error {
			if err := t.record([]*journalWrite{e}); err != nil || !e.leased {
				return err
			}
			return more(t)
		})
	})
	if err != nil {
		return wrap("write the journal", err)
	}
	if !e.leased {
		l.err = errLeaseLost
		return l.err
	}
	if e.ruleset != nil {
		l.store.rulesets.Store(e.ruleset.digest, e.usedUntil)
	}
	if e.pin {
		l.row.Machine = l.store.machine
	}
	l.unwritten, l.effects, l.ruleset, l.pin = nil, nil, nil, false
	return nil
}
