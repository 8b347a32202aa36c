package storage

import (
	"context"
	"slices"

	"github.com/remit-run/remit/jobctx"
)

// addDescendants counts more descendants of a topmost job, unless they would be too many.
func (t tx) addDescendants(top jobctx.JobID, more int) (fit bool, _ error) {
	const add = `
		INSERT INTO trees (job, descendants) VALUES (?, ?)
		ON CONFLICT (job) DO UPDATE SET descendants = trees.descendants + excluded.descendants
		WHERE trees.descendants + excluded.descendants <= ?`
	added := t.Exec(add, top, more, jobctx.MaxDescendants)
	return added.RowsAffected > 0, added.Error
}

// Descendants returns how many jobs a topmost job has started, directly or through others.
func (s *Store) Descendants(ctx context.Context, top jobctx.JobID) (count int, _ error) {
	err := persist(ctx, func() error {
		return s.reader(ctx).Raw("SELECT descendants FROM trees WHERE job = ?", top).Scan(&count).Error
	})
	return count, err
}

// spend adds what a job's model has used to the accounts of its ancestors.
func (t tx) spend(ancestors []string, u jobctx.Usage) error {
	const add = `
		INSERT INTO trees (job, turns, input, output, cached, resent, cost) VALUES (?, ?, ?, ?, ?, ?, ?)
		ON CONFLICT (job) DO UPDATE SET turns = trees.turns + excluded.turns,
			input = trees.input + excluded.input, output = trees.output + excluded.output,
			cached = trees.cached + excluded.cached, resent = trees.resent + excluded.resent,
			cost = trees.cost + excluded.cost`
	for _, job := range slices.Sorted(slices.Values(ancestors)) {
		if err := t.Exec(add, job, u.Turns, u.Input, u.Output, u.Cached, u.Resent, u.Cost).Error; err != nil {
			return err
		}
	}
	return nil
}

// Spent returns what the models of each job's descendants have used.
func (s *Store) Spent(ctx context.Context, jobs []jobctx.JobID) (map[jobctx.JobID]jobctx.Usage, error) {
	var rows []struct {
		Job jobctx.JobID
		jobctx.Usage
	}
	err := persist(ctx, func() error { return s.reader(ctx).Table("trees").Find(&rows, "job IN ?", jobs).Error })
	spent := map[jobctx.JobID]jobctx.Usage{}
	for _, row := range rows {
		spent[row.Job] = row.Usage
	}
	return spent, err
}
