package storage

import (
	"context"

	"github.com/remit-run/remit/jobctx"
)

// A Succession is a job that a routine owes to the success of another, which it follows by `after`.
// It is stored in the same transaction as that success.
type Succession struct {
	Job     jobctx.JobID
	Routine string
}

// TableName implements gorm's schema.Tabler.
func (Succession) TableName() string { return "successions" }

// hasFollowers is a condition on a row of routines.
const hasFollowers = `EXISTS (
	SELECT 1 FROM routines AS next WHERE next.after_name = routines.name AND next.after_name <> '')`

func (t tx) oweFollowers(job *jobRow) error {
	const owe = `
		INSERT INTO successions (job, routine)
		SELECT CAST(? AS TEXT), name FROM routines WHERE after_name = ? AND after_name <> '' AND paused <> 'removed'`
	return t.Exec(owe, job.ID, job.Routine).Error
}

// Successions returns the oldest few.
func (s *Store) Successions(ctx context.Context) (due []Succession, _ error) {
	err := s.reader(ctx).Order("job, routine").Limit(maxRows).Find(&due).Error
	return due, wrap("list the jobs that are to follow others", err)
}

// FinishSuccession drops one whose job has been stored.
func (s *Store) FinishSuccession(ctx context.Context, done Succession) error {
	return s.remove(ctx, &Succession{}, "job = ? AND routine = ?", done.Job, done.Routine)
}
