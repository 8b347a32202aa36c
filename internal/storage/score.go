package storage

import (
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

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
		s := t.sql("SELECT name, paused, pause_after, notify_success, failures, failing FROM routines WHERE name")
		err := in(s, names).add(" ORDER BY name" + lock).query(func(found *sql.Rows) error {
			row := &routineRow{}
			rows = append(rows, row)
			return found.Scan(&row.Name, &row.Paused, &row.PauseAfter, &row.NotifySuccess, &row.Failures, &row.Failing)
		})
		if err != nil {
			return err
		}
	}
	var notices []Notice
	for _, row := range rows {
		wasPaused := row.Paused
		streaks := decodeStreaks(row.Failing)
		for _, r := range byRoutine[row.Name] {
			notices = append(notices, row.count(r, &streaks, t.now)...)
		}
		row.Failing = streaks.encode()
		s := t.sql("UPDATE routines SET failures = ?, failing = ?, last_job = ?, last_state = ?, last_at = ?",
			int64(row.Failures), row.Failing, string(row.LastJob), string(row.LastState), int64(at(t.now)))
		if row.Paused != wasPaused {
			s.add(", paused = ?, paused_at = ?, next_slot = 0, next_at = 0, version = version + 1", string(row.Paused), int64(at(t.now))+1)
		}
		if err := s.add(" WHERE name = ?", row.Name).exec(); err != nil {
			return err
		}
	}
	return t.notify(notices...)
}

// count takes one result into the row, and returns what people should hear of it.
func (row *routineRow) count(r result, failing *streaks, now time.Time) (notices []Notice) {
	row.LastJob, row.LastState = jobctx.JobID(r.job.ID), r.state
	tell := func(kind jobctx.NoticeKind, detail string) {
		notices = append(notices, Notice{Kind: kind, Routine: row.Name, Job: row.LastJob, Detail: storable(detail)})
	}
	if r.state == jobctx.Succeeded {
		row.Failures = 0
		if count := failing.end(r.job); count > 0 {
			tell(jobctx.NoticeRecovery, "it succeeded after "+failures(count)+describeInputs(r.job))
		}
		if row.NotifySuccess {
			tell(jobctx.NoticeSuccess, strings.TrimSpace(describeInputs(r.job)))
		}
	}
	if r.state != jobctx.Failed {
		return notices
	}
	row.Failures++
	if count, due := failing.extend(r.job, now); due {
		detail := fmt.Sprintf("%s (%s): %s%s", failures(count), r.reason, r.detail, describeInputs(r.job))
		if failing.noticedLately(now) >= maxNoticed {
			detail += "\nFailures with yet other inputs get no notice for some hours; `remit report` counts them all."
		}
		tell(jobctx.NoticeFailure, detail)
	}
	if row.PauseAfter > 0 && row.Failures >= row.PauseAfter && row.Paused == "" {
		row.Paused = resource.PausedFailing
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
