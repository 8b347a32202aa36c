package storage

import (
	"context"
	"time"

	"gorm.io/gorm"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/jobctx"
)

// Open reads the leased job and its journal. Nothing may be recorded before it.
// After an error the job cannot run here, and the holder should end it.
func (l *Lease) Open(ctx context.Context) (*execution.ClaimedJob, error) {
	claimed := &execution.ClaimedJob{Job: l.row.head(), Ran: time.Duration(l.row.Ran) * time.Millisecond}
	claimed.InFinally, claimed.HasChildren = l.row.Cleanup == cleanupDue, l.row.HasChildren
	sealed, unreadable := l.store.unpackShared(l.row.Envelope, &claimed.Job)
	l.row.Routine = claimed.Job.Routine
	for _, caller := range claimed.Job.Plan.Callers() {
		l.ancestors = append(l.ancestors, string(caller.Job))
	}
	if l.row.Fence > 1 || claimed.Job.Plan.RetryOf != "" || unreadable != nil {
		known := l.store.journals.take(l.row.ID)
		if err := l.catchUp(ctx, &known); err != nil {
			return claimed, wrap("read the journal", err)
		}
		l.store.journals.put(l.row.ID, known)
		claimed.Events, claimed.Approvals = known.events, known.approvals
	}
	if unreadable != nil {
		return claimed, unreadable
	}
	return claimed, l.store.reveal(&claimed.Job.Plan.Work, sealed)
}

// catchUp adds to what is known of the leased job's journal and asks whatever has been stored since.
func (l *Lease) catchUp(ctx context.Context, known *knownJournal) error {
	db := l.store.reader(ctx)
	var stored []record
	var asks []jobctx.Approval
	err := persist(ctx, func() (err error) {
		if l.seq, err = lastSeq(db, l.row.ID); err != nil {
			return err
		}
		if stored, err = records(db, l.row.ID, known.seq); err != nil {
			return err
		}
		// A job that is claimed has no pending ask, so those that are known can no longer change.
		asks, err = approvalsOf(db, stored)
		return err
	})
	if err != nil {
		return err
	}
	events, err := l.store.unseal(stored)
	if err != nil {
		return err
	}
	known.add(l.seq, events, asks)
	return nil
}

// approvalsOf returns the asks that some events made, in their order.
func approvalsOf(db *gorm.DB, events []record) (asks []jobctx.Approval, _ error) {
	for _, e := range events {
		if e.Type != jobctx.ApprovalRequested {
			continue
		}
		found, err := approvals(db.Where("id = ?", e.ApprovalID))
		if err != nil {
			return nil, err
		}
		asks = append(asks, found...)
	}
	return asks, nil
}
