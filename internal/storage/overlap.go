package storage

import (
	"context"
	"database/sql"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// isHeldByPause selects the backlog of a paused routine. A job that a person triggered after the pause is not part of
// it, and neither is one of `remit run`, which only shares the routine's name.
const isHeldByPause = `(jobs.overlap = 'queue' AND jobs.cause <> 'run' AND EXISTS (
	SELECT 1 FROM routines
	WHERE name = jobs.routine AND paused_at > jobs.created_at
		AND (paused IN ('paused', 'failing') OR also_paused IN ('paused', 'failing'))))`

// Unblock frees the oldest blocked job of each routine that has no other job under way or about to start.
func (s *Store) Unblock(ctx context.Context) error {
	const nextInTurn = `
		SELECT MIN(id) FROM jobs
		WHERE ` + isQueued + ` AND ` + isBlocked + ` AND NOT ` + isHeldByPause + `
			AND ` + routineUnindexed + ` NOT IN (
				SELECT routine FROM jobs WHERE ` + isLive + ` AND (` + isUnblocked + ` OR hold = ` + sqlLocked + `))
		GROUP BY ` + routineUnindexed

	ids, err := raw[[]string](s.reader(ctx), nextInTurn)
	if err != nil || len(ids) == 0 {
		return err
	}
	return s.transact(ctx, func(t tx) error {
		return t.execIn("UPDATE jobs SET hold = "+sqlReleased+" WHERE "+stillBlocked+" AND id", ids)
	})
}

// leaseInTurn claims the jobs that must not start beside another of their routine, if it is their turn.
// It blocks those whose turn it is not.
func (t tx) leaseInTurn(w *resource.Worker, keys []claimKey) (won []*jobRow, err error) {
	type candidate struct {
		claimKey
		routine string
	}
	var candidates []candidate
	ids, digests := columnsOf(keys)
	s := in(t.sql("SELECT id, digest, routine FROM jobs WHERE id"), ids).add(" AND digest")
	in(s, digests).add(" AND " + stillQueued + " AND " + isDispatched +
		" AND overlap <> '' AND started_at = 0 ORDER BY id")
	err = s.query(func(rows *sql.Rows) error {
		var c candidate
		err := rows.Scan(&c.id, &c.digest, &c.routine)
		candidates = append(candidates, c)
		return err
	})
	if err != nil {
		return nil, err
	}

	// Every transaction locks routines in the order of their names.
	slices.SortStableFunc(candidates, func(a, b candidate) int { return strings.Compare(a.routine, b.routine) })
	for _, c := range candidates {
		if err := t.awaitTurn(c.id, c.routine); err != nil {
			return nil, err
		}
		rows, err := t.lease(w, []claimKey{c.claimKey}, "TRUE")
		if err != nil {
			return nil, err
		}
		won = append(won, rows...)
	}
	return won, nil
}

// awaitTurn blocks a job if another of its routine is under way, or a pause holds it back.
// Until the transaction ends, no other can start a job of that routine that takes turns.
func (t tx) awaitTurn(job, routine string) error {
	if t.store.dialect.postgres { // SQLite runs one transaction at a time
		if err := t.Exec("SELECT pg_advisory_xact_lock(hashtextextended(?, 0))", routine).Error; err != nil {
			return err
		}
	}
	const block = `
		UPDATE jobs SET hold = ` + sqlBlocked + `
		WHERE id = ? AND ` + stillQueued + ` AND started_at = 0 AND (` + isHeldByPause + ` OR EXISTS (
			SELECT 1 FROM jobs WHERE ` + isLive + ` AND ` + isUnblocked + ` AND started_at > 0
				AND ` + routineUnindexed + ` = ?))`
	return t.Exec(block, job, routine).Error
}

// A Turn says what a queued job waits for, under its routine's overlap. The zero value means nothing.
type Turn struct {
	// Paused is set if the job is in the backlog of a paused routine.
	Paused bool
	// Behind is the job that goes before it.
	Behind jobctx.JobID
}

// Turn returns what keeps a job from its turn.
func (s *Store) Turn(ctx context.Context, id jobctx.JobID) (Turn, error) {
	const query = `
		SELECT ` + isHeldByPause + ` AS paused, COALESCE((
			SELECT other.id FROM (SELECT id, routine, hold FROM jobs WHERE ` + isLive + `) AS other
			WHERE other.` + routineUnindexed + ` = jobs.routine AND other.id <> jobs.id
				AND (other.hold < ` + sqlBlocked + ` OR other.id < jobs.id)
			ORDER BY other.hold, other.id LIMIT 1), '') AS behind
		FROM jobs WHERE id = ? AND ` + isBlocked
	return raw[Turn](s.reader(ctx), query, id)
}
