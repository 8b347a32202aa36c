package storage

import (
	"database/sql"
	"encoding/json"
	"maps"
	"slices"

	"github.com/remit-run/remit/internal/notice"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// countResults updates the last result and the run of failures of the routines whose jobs have ended.
func (t tx) countResults(results []result) error {
	byRoutine := map[string][]result{}
	for _, r := range results {
		if r.job.Cause != jobctx.ByRun {
			byRoutine[r.job.Routine] = append(byRoutine[r.job.Routine], r)
		}
	}
	var routines []notice.Health
	followed := map[string]bool{}
	const query = "SELECT name, paused <> '', pause_after, notify_success, failures, failing, " + hasFollowers +
		" FROM routines WHERE name"
	ordered := " ORDER BY name" + t.store.dialect.noKeyUpdate
	err := t.queryIn(query, slices.Sorted(maps.Keys(byRoutine)), ordered, func(found *sql.Rows) error {
		var h notice.Health
		var streaks string
		var leads bool
		err := found.Scan(&h.Routine, &h.Paused, &h.PauseAfter, &h.NotifySuccess, &h.Failures, &streaks, &leads)
		followed[h.Routine] = leads
		h.Streaks = notice.DecodeStreaks(streaks)
		routines = append(routines, h)
		return err
	})
	if err != nil {
		return err
	}
	var notices []Notice
	now := int64(at(t.now))
	for _, h := range routines {
		wasPaused := h.Paused
		var last notice.Result
		succeeded := false
		for _, r := range byRoutine[h.Routine] {
			succeeded = succeeded || r.State == jobctx.Succeeded
			if r.State == jobctx.Succeeded && followed[h.Routine] {
				if err := t.oweFollowers(r.job); err != nil {
					return err
				}
			}
			last = notice.Result{
				Job: jobctx.JobID(r.job.ID), State: r.State, Reason: r.Reason, Detail: r.Detail, Inputs: r.job.inputs,
			}
			notices = append(notices, h.Count(last, t.now)...)
		}
		s := t.sql("UPDATE routines SET failures = ?, failing = ?, last_job = ?, last_state = ?, last_at = ?",
			int64(h.Failures), h.Streaks.Encode(), string(last.Job), string(last.State), now)
		if succeeded {
			s.add(", last_success = ?", now)
		}
		if h.Paused != wasPaused {
			s.add(", paused = ?, paused_at = ?", string(resource.PausedFailing), now+1)
			s.add(", next_slot = 0, next_at = 0, version = version + 1")
		}
		if err := s.add(" WHERE name = ?", h.Routine).exec(); err != nil {
			return err
		}
	}
	return t.notify(notices...)
}

// inputs returns a job's inputs, with credentials masked.
func (r *jobRow) inputs() jobctx.Vars {
	var e struct{ Inputs jobctx.Vars }
	_ = json.Unmarshal(r.Envelope, &e) // a damaged envelope has none
	return e.Inputs
}
