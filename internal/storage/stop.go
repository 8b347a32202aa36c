package storage

import (
	"context"
	"database/sql"
	"slices"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

// stop cancels those of some jobs that are live. One that is running is marked, and its worker ends it.
// Lock ends the query for them.
func (t tx) stop(ids []string, reason jobctx.Reason, lock string) error {
	var running []string
	var idle []*jobRow
	for some := range slices.Chunk(slices.Sorted(slices.Values(ids)), maxKeys) {
		err := in(t.sql("SELECT id, routine, state, cause FROM jobs WHERE id"), some).add(" ORDER BY id" + lock).
			query(func(rows *sql.Rows) error {
				var row jobRow
				err := rows.Scan(&row.ID, &row.Routine, (*string)(&row.State), (*string)(&row.Cause))
				if row.State == jobctx.Running {
					running = append(running, row.ID)
				} else if row.State.CanBecome(jobctx.Cancelled) {
					idle = append(idle, &row)
				}
				return err
			})
		if err != nil {
			return err
		}
	}
	for some := range slices.Chunk(running, maxKeys) {
		if err := in(t.sql("UPDATE jobs SET cancel = ? WHERE id", string(reason)), some).exec(); err != nil {
			return err
		}
	}
	return t.cancel(idle, reason)
}

// cancel ends locked jobs that are queued or waiting, in a few statements for any number.
func (t tx) cancel(jobs []*jobRow, reason jobctx.Reason) error {
	ids, results := make([]string, len(jobs)), make([]result, len(jobs))
	for i, job := range jobs {
		ids[i], results[i] = job.ID, result{job, ending{state: jobctx.Cancelled, reason: reason}}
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
		end := jobctx.Event{Seq: max(seqs[ids[i]], queuedSeq) +
			1, Time: t.now, Type: jobctx.JobEnd, State: jobctx.Cancelled, Reason: string(reason)}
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
	seqs := map[string]int64{}
	for some := range slices.Chunk(ids, maxKeys) {
		err := in(t.sql("SELECT job, MAX(seq) FROM journal WHERE job"), some).add(" GROUP BY job").
			query(func(rows *sql.Rows) error {
				var job string
				var seq int64
				err := rows.Scan(&job, &seq)
				seqs[job] = seq
				return err
			})
		if err != nil {
			return nil, err
		}
	}
	return seqs, nil
}

// Cancel ends a job that is queued or waiting, and tells the worker of a running one to stop it.
func (s *Store) Cancel(ctx context.Context, id jobctx.JobID) error {
	return s.transact(ctx, func(t tx) error {
		row, err := t.job(id)
		if err != nil {
			return err
		}
		if row.State.Ended() {
			return refusal.AlreadyEnded(id, row.State)
		}
		return t.stop([]string{row.ID}, jobctx.ReasonCancelled, "")
	})
}
