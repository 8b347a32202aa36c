package storage

import (
	"context"
	"fmt"
	"slices"

	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// isMovable selects a stored routine's jobs that are pinned, and have yet to start. Its parameter is the routine.
// The test of the subqueue is one that jobs_state answers, so that the rows of a long backlog are not read.
const isMovable = isQueued + " AND lane LIKE '%/node/%' AND started_at = 0 AND cause <> 'run' AND " +
	routineUnindexed + " = ?"

// Pins returns the nodes that a routine's queued jobs are pinned to.
func (s *Store) Pins(ctx context.Context, routine string) ([]resource.Pin, error) {
	return raw[[]resource.Pin](s.reader(ctx),
		"SELECT node, COUNT(*) AS jobs FROM jobs WHERE "+isMovable+" GROUP BY node ORDER BY node", storable(routine))
}

// Repin moves a routine's jobs that have yet to start from one node to another, which is empty for any worker.
// It returns how many it moved.
func (s *Store) Repin(ctx context.Context, routine, from, to, author string) (moved int, _ error) {
	err := s.transact(ctx, func(t tx) error {
		rows, err := raw[[]jobRow](t.DB, "SELECT id, hold, queue, machine, holder FROM jobs WHERE "+isMovable+
			" AND node = ? ORDER BY id"+s.dialect.lock, routine, storable(from))
		if err != nil {
			return err
		}
		if moved = len(rows); moved == 0 {
			return refusal.Conflictf("no job of %q waits to start on the node %.80q", routine, from)
		}
		for _, row := range rows {
			row.Node = to
			if row.Dispatch == dispatched { // its envelope is in a subqueue that is no longer its own
				row.Dispatch = pending
			}
			err := t.Exec("UPDATE jobs SET node = ?, lane = ?, hold = ? WHERE id = ?",
				row.Node, row.subqueueFor(false), row.Dispatch, row.ID).Error
			if err != nil {
				return err
			}
		}
		return t.change(routine, author, fmt.Sprintf("freed %s from the node %s", plain.Count(moved, "job"), from))
	})
	return moved, err
}

// A tie counts the unfinished jobs that can run only on one node, or carry on only on one machine.
type tie struct {
	Node, Machine, Worker string
	Jobs                  int
	Oldest                jobctx.JobID
}

// binds reports whether a worker is the one that the jobs are pinned to, or that they last ran on.
func (t tie) binds(w resource.Worker) bool {
	return t.admits(w) && (t.Node != "" || t.Worker == w.Name)
}

func (t tie) admits(w resource.Worker) bool {
	return (t.Node == "" || t.Node == w.Name) && (t.Machine == "" || t.Machine == w.Machine)
}

// WorkersAndTies is Workers with the jobs that wait for each silent one. While any do, it stays on the list.
func (s *Store) WorkersAndTies(ctx context.Context) ([]resource.Worker, error) {
	workers, err := s.Workers(ctx)
	if err != nil {
		return nil, err
	}
	// Those that stopped without saying so, however long ago, the latest first.
	silent, err := scanWorkers(s.reader(ctx).Table("workers").Where("NOT gone AND NOT " + s.isAlive()).Order("id DESC"))
	if err != nil || len(silent) == 0 {
		return workers, err
	}
	ties, err := raw[[]tie](s.reader(ctx), `
		SELECT node, machine, worker, COUNT(*) AS jobs, MIN(id) AS oldest FROM jobs
		WHERE `+isLive+` AND (state <> 'queued' OR lane NOT LIKE '%/rest') AND (node <> '' OR machine <> '')
		GROUP BY node, machine, worker ORDER BY oldest DESC`)
	for _, t := range ties {
		served := slices.ContainsFunc(workers, func(w resource.Worker) bool {
			return w.Alive && !w.Foreground && t.admits(w)
		})
		owner := slices.IndexFunc(silent, t.binds)
		if served || owner < 0 {
			continue
		}
		listed := distinct.Entry(&workers, silent[owner], func(w resource.Worker) bool {
			return w.ID == silent[owner].ID
		})
		listed.Tied += t.Jobs
		listed.TiedJob = t.Oldest
	}
	return workers, err
}
