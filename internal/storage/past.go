package storage

import (
	"context"
	"fmt"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// A Past is a claimed job with all that it has done before.
type Past struct {
	// Job has its true plan.
	Job jobctx.Job
	// Events is the journal so far.
	Events []Entry
	// Approvals are the job's earlier asks, oldest first.
	Approvals []jobctx.Approval
	// Ran is the running time used up.
	Ran time.Duration
}

// Open reads the leased job and its journal. Nothing may be recorded before it.
// After an error the job cannot run here, and the holder should end it.
func (l *Lease) Open(ctx context.Context) (Past, error) {
	past := Past{Job: l.row.head(), Ran: time.Duration(l.row.Ran) * time.Millisecond}
	if l.row.Fence > 1 || l.row.Cause == jobctx.ByRetry {
		db := l.store.read.WithContext(ctx)
		var stored []record
		err := persist(ctx, func() (err error) {
			if err = db.Raw("SELECT COALESCE(MAX(seq), ?) FROM journal WHERE job = ?", queuedSeq, l.row.ID).Scan(&l.seq).Error; err != nil {
				return err
			}
			if past.Approvals, err = approvals(db.Where("job = ?", l.row.ID)); err != nil {
				return err
			}
			stored, err = records(db, l.row.ID)
			return err
		})
		if err == nil {
			past.Events, err = l.store.unseal(stored)
		}
		if err != nil {
			return past, fmt.Errorf("read the journal: %w", err)
		}
	}
	sealed, err := l.store.unpackShared(l.row.Envelope, &past.Job)
	l.row.Routine = past.Job.Routine
	if err == nil {
		err = l.store.reveal(&past.Job.Plan.Work, sealed)
	}
	return past, err
}
