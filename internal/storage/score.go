package storage

import (
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// reminderGap is the least time between two notices of one run of failures.
const reminderGap = 6 * time.Hour

// score updates the last result and the run of failures of the routines whose jobs have ended.
func (t tx) score(results []result) error {
	byRoutine := map[string][]result{}
	for _, r := range results {
		if r.job.Cause != jobctx.ByRun {
			byRoutine[r.job.Routine] = append(byRoutine[r.job.Routine], r)
		}
	}
	lock := ""
	if t.store.dialect.postgres {
		lock = " FOR NO KEY UPDATE"
	}
	var rows []*routineRow
	for names := range slices.Chunk(slices.Sorted(maps.Keys(byRoutine)), maxRows) {
		s := t.sql("SELECT name, paused, pause_after, notify_success, failures, noticed_at FROM routines WHERE name")
		err := in(s, names).add(" ORDER BY name" + lock).query(func(found *sql.Rows) error {
			row := &routineRow{}
			rows = append(rows, row)
			return found.Scan(&row.Name, &row.Paused, &row.PauseAfter, &row.NotifySuccess, &row.Failures, &row.NoticedAt)
		})
		if err != nil {
			return err
		}
	}
	var notices []Notice
	for _, row := range rows {
		wasPaused := row.Paused
		for _, r := range byRoutine[row.Name] {
			notices = append(notices, row.count(r, t.now)...)
		}
		s := t.sql("UPDATE routines SET failures = ?, noticed_at = ?, last_job = ?, last_state = ?, last_at = ?",
			int64(row.Failures), int64(row.NoticedAt), string(row.LastJob), string(row.LastState), int64(at(t.now)))
		if row.Paused != wasPaused {
			s.add(", paused = ?, next_slot = 0, next_at = 0, version = version + 1", string(row.Paused))
		}
		if err := s.add(" WHERE name = ?", row.Name).exec(); err != nil {
			return err
		}
	}
	return t.notify(notices...)
}

// count takes one result into the row, and returns what people should hear of it.
func (row *routineRow) count(r result, now time.Time) (notices []Notice) {
	row.LastJob, row.LastState = jobctx.JobID(r.job.ID), r.state
	tell := func(kind jobctx.NoticeKind, detail string) {
		notices = append(notices, Notice{Kind: kind, Routine: row.Name, Job: row.LastJob, Detail: detail})
	}
	if r.state == jobctx.Succeeded {
		if row.Failures > 0 {
			tell(jobctx.NoticeRecovery, "it succeeded after "+failures(row.Failures))
		}
		if row.NotifySuccess {
			tell(jobctx.NoticeSuccess, "")
		}
		row.Failures = 0
	}
	if r.state != jobctx.Failed {
		return notices
	}
	if row.Failures++; row.Failures == 1 || now.Sub(row.NoticedAt.time()) >= reminderGap {
		row.NoticedAt = at(now)
		tell(jobctx.NoticeFailure, fmt.Sprintf("%s (%s): %s", failures(row.Failures), r.reason, r.detail))
	}
	if row.PauseAfter > 0 && row.Failures >= row.PauseAfter && row.Paused == "" {
		row.Paused = PausedFailing
		tell(jobctx.NoticePaused, "it was paused after "+failures(row.Failures))
	}
	return notices
}

func failures(n int) string {
	if n == 1 {
		return "1 failure"
	}
	return fmt.Sprintf("%d failures in a row", n)
}
