package storage

import (
	"context"
	"database/sql"
	"slices"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

// stop cancels those of some jobs that are live, and their descendants. One that is running is marked, and its
// worker ends it. Only a revocation stops a job that is ending already. Lock ends the query for them.
func (t tx) stop(ids []string, reason jobctx.Reason, lock string) error {
	var running, involved []string
	var idle []*jobRow
	const columns = "id, routine, state, cause, fence, has_children, cleanup, ending, parent, lock_name"
	inOrder := slices.Sorted(slices.Values(ids))
	err := t.queryIn("SELECT "+columns+" FROM jobs WHERE id", inOrder, " ORDER BY id"+lock, func(rows *sql.Rows) error {
		var row jobRow
		err := rows.Scan(&row.ID, &row.Routine, (*string)(&row.State), (*string)(&row.Cause), &row.Fence,
			&row.HasChildren, (*string)(&row.Cleanup), &row.Ending, &row.Parent, &row.LockName)
		switch {
		case row.outlasts(reason):
		case row.State == jobctx.Running:
			running = append(running, row.ID)
		case row.endsAtOnce():
			idle = append(idle, &row)
		default:
			involved = append(involved, row.ID)
		}
		return err
	})
	if err != nil {
		return err
	}
	const mark = "UPDATE jobs SET cancel = ? WHERE cancel <> 'revoked' AND id"
	if err := t.execIn(mark, running, string(reason)); err != nil {
		return err
	}
	if err := t.cancel(idle, reason); err != nil {
		return err
	}
	return t.cancelEach(involved, reason)
}

// outlasts reports whether a stop for a reason leaves the job as it is.
func (r *jobRow) outlasts(reason jobctx.Reason) bool {
	return r.State.Ended() || reason != jobctx.ReasonRevoked && (r.Cleanup == cleanupDue || r.Ending != "")
}

// cancelEach ends locked jobs that are queued or waiting, and have children or a finally.
func (t tx) cancelEach(ids []string, reason jobctx.Reason) error {
	for _, id := range ids {
		row, err := t.job(jobctx.JobID(id))
		// It may be the child of an earlier one, which has stopped it.
		if err == nil && !row.outlasts(reason) {
			err = t.end(row, ending{State: jobctx.Cancelled, Reason: reason})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// cancel ends locked jobs that are queued or waiting, in a few statements for any number.
func (t tx) cancel(jobs []*jobRow, reason jobctx.Reason) error {
	ids, results := make([]string, len(jobs)), make([]result, len(jobs))
	for i, job := range jobs {
		ids[i], results[i] = job.ID, result{job, ending{State: jobctx.Cancelled, Reason: reason}}
		if job.State != jobctx.Waiting {
			continue
		}
		if err := t.withdraw(job.ID); err != nil {
			return err
		}
	}
	seqs, err := t.lastSeqs(ids)
	rows := make([]journalRow, len(ids))
	for i := 0; err == nil && i < len(ids); i++ {
		end := results[i].event()
		end.Seq, end.Time = max(seqs[ids[i]], queuedSeq)+1, t.now
		rows[i] = journalRow{Job: ids[i], Seq: end.Seq}
		rows[i].Body, err = t.store.encode(nil, &execution.Entry{Event: end}, "")
	}
	if err == nil {
		err = t.insertJournal(rows, false)
	}
	if err != nil {
		return err
	}
	return t.finish(results)
}

// lastSeqs returns the seq of each job's last stored event.
func (t tx) lastSeqs(ids []string) (map[string]int64, error) {
	return t.numbers("SELECT job, MAX(seq) FROM journal WHERE job", ids, " GROUP BY job")
}

// Cancel ends a job that is queued or waiting, and tells the worker of a running one to stop it.
func (s *Store) Cancel(ctx context.Context, id jobctx.JobID) error {
	return s.transactJob(ctx, id, func(t tx, row *jobRow) error {
		if row.State.Ended() {
			return refusal.AlreadyEnded(id, row.State)
		}
		if row.Cleanup == cleanupDue {
			return refusal.Conflictf("the steps of job %s have ended, and it is running its finally; "+
				"only `remit revoke %s` stops that", id, row.Routine)
		}
		return t.stop([]string{row.ID}, jobctx.ReasonCancelled, "")
	})
}
