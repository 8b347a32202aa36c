package storage

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// RoutineToRun is Routine for a running job, which waits out an outage of the database.
func (s *Store) RoutineToRun(ctx context.Context, name string) (r resource.Routine, err error) {
	var row *routineRow
	err = persist(ctx, func() (err error) {
		row, err = loadRoutine(s.reader(ctx), name, "")
		return err
	})
	if err != nil {
		return r, err
	}
	if r, err = s.revealed(row); err != nil {
		return r, refusal.Conflictf("%v", err) // reading it again would not help
	}
	return r, nil
}

// Masked returns a routine as it may be shown.
func (s *Store) Masked(ctx context.Context, r jobctx.Routine) (jobctx.Routine, error) {
	masker, err := s.masker(ctx)
	if err == nil {
		r.Work, _, err = s.protect(masker, r.Work)
	}
	return r, err
}

func (s *Store) packChildren(ctx context.Context, children []*execution.NewChild) ([]*jobRow, error) {
	if len(children) == 0 {
		return nil, nil
	}
	masker, err := s.masker(ctx)
	if err != nil {
		return nil, err
	}
	drafts := make([]Draft, len(children))
	for i, child := range children {
		drafts[i] = Draft{Job: child.Job, Overlap: child.Overlap, Alone: child.Overlap != ""}
	}
	sub, err := s.prepare(masker, drafts, nil)
	if err != nil {
		return nil, err
	}
	for i, row := range sub.rows {
		row.Attempt = children[i].Attempt
	}
	return sub.rows, nil
}

// startChildren stores the children of a locked job. It stores none, and reports that, if what
// they were prepared from no longer holds: a routine has changed, or other jobs have filled the tree.
func (t tx) startChildren(parent *jobRow, rows []*jobRow, until *execution.Suspend) (started bool, _ error) {
	if len(rows) == 0 {
		return true, nil
	}
	if current, err := t.areCurrent(until.Start); !current || err != nil {
		return false, err
	}
	ancestors := until.Start[0].Job.Plan.Ancestors
	if fits, err := t.addDescendants(ancestors[len(ancestors)-1].Job, len(rows)); !fits || err != nil {
		return false, err
	}
	for _, row := range rows {
		row.CreatedAt, row.Dispatch = at(t.now), inLine
		if row.Node == "" || row.Node == parent.Worker {
			row.Holder = parent.Holder // `remit run` runs its job's descendants too
		}
		// A few children go first, as their parent would on resuming. Many are a backlog like any other.
		row.Subqueue = row.subqueueFor(len(rows) <= maxRows)
	}
	parent.HasChildren, parent.Width = true, cmp.Or(until.Parallel, jobctx.MaxDescendants)
	room, err := t.roomInLine(parent.ID, parent.Width)
	if err != nil {
		return false, err
	}
	for _, row := range rows[:min(room, len(rows))] {
		if row.Dispatch = pending; row.LockName != "" {
			row.Dispatch = locked
		}
	}
	*t.dispatchable = true
	err = errors.Join(t.insertJobs(rows),
		t.Exec("UPDATE jobs SET has_children = TRUE, width = ? WHERE id = ?", parent.Width, parent.ID).Error)
	for i := 0; err == nil && i < len(rows); i++ {
		if inherited := until.Start[i].Inherited; len(inherited) > 0 {
			err = t.appendEntries(rows[i].ID, inherited)
		}
	}
	return true, err
}

// areCurrent reports whether children's routines are still as they were read, and keeps them so.
func (t tx) areCurrent(children []*execution.NewChild) (bool, error) {
	versions := map[string]int64{}
	for _, child := range children {
		versions[child.Job.Routine] = child.Version
	}
	stored, err := t.readVersions(slices.Sorted(maps.Keys(versions)), t.store.dialect.keyShare)
	return maps.Equal(stored, versions), wrap("read the children's routines", err)
}

// readVersions returns those of the named routines that are stored. Lock ends the query for them.
func (t tx) readVersions(names []string, lock string) (map[string]int64, error) {
	return t.numbers("SELECT name, version FROM routines WHERE name", names, " ORDER BY name"+lock)
}

// roomInLine returns how many more of a job's children may be under way.
func (t tx) roomInLine(parent string, width int) (int, error) {
	var underWay int
	err := t.sql("SELECT COUNT(*) FROM jobs WHERE parent = ? AND "+isLiveChild+" AND hold < "+sqlInLine, parent).
		query(func(rows *sql.Rows) error { return rows.Scan(&underWay) })
	return max(0, width-underWay), err
}
