package storage

import (
	"context"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// RecentJobs returns the newest jobs of each of a few routines, newest first, without their plans and contexts.
func (s *Store) RecentJobs(ctx context.Context, routines []string, limit int) (map[string][]jobctx.Job, error) {
	recent := map[string][]jobctx.Job{}
	if len(routines) == 0 {
		return recent, nil
	}
	const ofOne = `SELECT * FROM (SELECT id, routine, state, reason, cause, created_at, started_at, ended_at
		FROM jobs WHERE routine = ? ORDER BY id DESC LIMIT ?) AS recent`
	var args []any
	for _, name := range routines {
		args = append(args, storable(name), limit)
	}
	query := strings.Join(slices.Repeat([]string{ofOne}, len(routines)), " UNION ALL ") + " ORDER BY id DESC"
	rows, err := raw[[]*jobRow](s.reader(ctx), query, args...)
	for _, row := range rows {
		recent[row.Routine] = append(recent[row.Routine], row.head())
	}
	return recent, wrap("list recent jobs", err)
}

// RetryOf returns the job that retries one, or "".
func (s *Store) RetryOf(ctx context.Context, job jobctx.Job) (jobctx.JobID, error) {
	return raw[jobctx.JobID](s.reader(ctx), "SELECT id FROM jobs WHERE routine = ? AND dedupe = ? AND dedupe <> ''",
		job.Routine, retryKey(string(job.ID)))
}

// backfillMemory is how many later jobs of its routine it takes for a backfill that has ended to be forgotten.
const backfillMemory = 200

// BackfillProgress sums up the backfill of a routine that is running, or else its latest.
// It has no jobs if there is none.
func (s *Store) BackfillProgress(ctx context.Context, routine string) (p resource.BackfillProgress, _ error) {
	// The jobs of one backfill are stored together, and so share the time of their making.
	const latest = `
		SELECT COALESCE(
			(SELECT MIN(created_at) FROM jobs
			WHERE ` + isRunning + ` AND cause = 'backfill' AND ` + routineUnindexed + ` = ?),
			(SELECT MAX(created_at) FROM (
				SELECT cause, created_at FROM jobs WHERE routine = ? ORDER BY id DESC LIMIT ?) AS recent
			WHERE cause = 'backfill'), 0)`
	db, routine := s.reader(ctx), storable(routine)
	made, err := raw[millis](db, latest, routine, routine, backfillMemory)
	if err != nil || made == 0 {
		return p, err
	}
	var groups []struct {
		State            jobctx.State
		Jobs             int
		Earliest, Latest millis
	}
	err = db.Raw(`
		SELECT state, COUNT(*) AS jobs, MIN(scheduled_at) AS earliest, MAX(scheduled_at) AS latest FROM jobs
		WHERE routine = ? AND id BETWEEN ? AND ? AND cause = 'backfill' AND created_at = ?
		GROUP BY state ORDER BY earliest`,
		routine, firstIDAt(made.time().Add(-idSkew)), firstIDAt(made.time().Add(idSkew)), made).Scan(&groups).Error
	p.Jobs = map[jobctx.State]int{}
	for _, group := range groups {
		p.Jobs[group.State] = group.Jobs
		if p.First.IsZero() {
			p.First = group.Earliest.time()
		}
		if last := group.Latest.time(); last.After(p.Last) {
			p.Last = last
		}
	}
	return p, err
}
