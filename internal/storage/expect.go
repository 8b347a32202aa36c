package storage

import (
	"context"
	"errors"
	"time"

	"github.com/remit-run/remit/internal/notice"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// unwatched reports whether a person has stopped a routine, so that nobody expects it to succeed.
func unwatched(pause resource.Pause) bool { return pause != "" && pause != resource.PausedFailing }

// NoteOverdue stores a notice for each routine that has gone without a success for as long as it expects one:
// when that first happens, and now and then from then on.
func (s *Store) NoteOverdue(ctx context.Context) error {
	var rows []routineRow
	now := s.Now()
	errs := []error{s.reader(ctx).
		Select("name", "paused", "success_every", "last_success", "watched_since", "overdue_at").
		Where("success_every > 0 AND last_success + success_every <= ?", at(now)).Find(&rows).Error}
	for _, row := range rows {
		since, every := max(row.LastSuccess, row.WatchedSince), time.Duration(row.SuccessEvery)*time.Millisecond
		told := row.OverdueAt > since && now.Sub(row.OverdueAt.time()) < notice.ReminderGap
		if unwatched(row.Paused) || now.Sub(since.time()) < every || told {
			continue
		}
		const mark = "UPDATE routines SET overdue_at = ? WHERE name = ? AND overdue_at = ? AND last_success = ?"
		overdue := notice.Overdue(row.Name, row.LastSuccess.time(), every)
		errs = append(errs, s.notifyOnce(ctx, overdue, mark, at(now), row.Name, row.OverdueAt, row.LastSuccess))
	}
	return errors.Join(errs...)
}

// NoteLate stores a notice for a job that has been live for longer than its routine expects.
// While that job is live, the routine's others get none.
func (s *Store) NoteLate(ctx context.Context) error {
	db := s.reader(ctx)
	expecting, err := raw[int](db, "SELECT COUNT(*) FROM routines WHERE finish_within > 0")
	if err != nil || expecting == 0 {
		return err
	}
	// A job that is made as one of many is expected to wait for the others, so its time counts from its start.
	const began = "CASE WHEN cause IN ('batch', 'backfill', 'parent') THEN started_at ELSE created_at END"
	const query = `
		SELECT MIN(jobs.id) AS id, name, finish_within
		FROM (SELECT id, routine, late, ` + began + ` AS began
			FROM jobs WHERE ` + isLive + ` AND cause <> 'run') AS jobs
		JOIN routines ON name = jobs.` + routineUnindexed + `
		WHERE finish_within > 0 AND began > 0 AND began + finish_within <= ?
		GROUP BY name, finish_within HAVING COUNT(CASE WHEN late THEN 1 END) = 0`
	var late []struct {
		ID           jobctx.JobID
		Name         string
		FinishWithin int64
	}
	errs := []error{db.Raw(query, at(s.Now())).Scan(&late).Error}
	for _, job := range late {
		const mark = "UPDATE jobs SET late = TRUE WHERE id = ? AND NOT late AND ended_at = 0"
		n := notice.Late(job.Name, job.ID, time.Duration(job.FinishWithin)*time.Millisecond)
		errs = append(errs, s.notifyOnce(ctx, n, mark, job.ID))
	}
	return errors.Join(errs...)
}

// notifyOnce stores a notice if a statement marks some row. It marks none if another server was first.
func (s *Store) notifyOnce(ctx context.Context, n Notice, mark string, args ...any) error {
	return s.transact(ctx, func(t tx) error {
		marked := t.Exec(mark, args...)
		if marked.Error != nil || marked.RowsAffected == 0 {
			return marked.Error
		}
		return t.notify(n)
	})
}
