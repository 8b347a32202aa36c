package storage

import (
	"context"
	"time"

	"github.com/remit-run/remit/internal/notice"
	"github.com/remit-run/remit/jobctx"
)

// stallMemory is how long a stall must have been gone before its return gets a notice of its own.
const stallMemory = time.Hour

// A Waiters counts the jobs of one routine that are due in a subqueue.
type Waiters struct {
	Routine string
	Count   int
	// Batched is how many of them came in a batch.
	Batched int
	Oldest  jobctx.JobID
}

// Waiters returns the due jobs of a subqueue, by routine.
func (s *Store) Waiters(ctx context.Context, subqueue Subqueue) ([]Waiters, error) {
	const query = `
		SELECT MIN(routine) AS routine, COUNT(*) AS count, COUNT(CASE WHEN cause = 'batch' THEN 1 END) AS batched,
			MIN(id) AS oldest
		FROM jobs WHERE ` + isQueued + `
			AND hold IN (` + sqlDispatched + `, ` + sqlPending + `) AND lane = ? AND ready_at <= ?
		GROUP BY ` + routineUnindexed + ` ORDER BY 1`
	return raw[[]Waiters](s.reader(ctx), query, subqueue, at(s.Now()))
}

// An Occupant is a running job, as it holds a slot.
type Occupant struct {
	Job     jobctx.JobID
	Routine string
	Worker  jobctx.WorkerID
	Since   time.Time
}

// Occupants returns the running jobs, oldest first.
func (s *Store) Occupants(ctx context.Context) ([]Occupant, error) {
	query := s.reader(ctx).Select("id, routine, session, claimed_at").Where(isRunning).Order("claimed_at")
	return findAll(query, "list running jobs", func(row jobRow) Occupant {
		return Occupant{jobctx.JobID(row.ID), row.Routine, row.Session, row.ClaimedAt.time()}
	})
}

type stallRow struct {
	Routine   string `gorm:"primaryKey"`
	Cause     string `gorm:"primaryKey"`
	NoticedAt millis
	SeenAt    millis
}

func (stallRow) TableName() string { return "stalls" }

// NoteStall records that a routine's jobs cannot start, and stores the notice unless some server has lately done so.
func (s *Store) NoteStall(ctx context.Context, cause string, n Notice) error {
	return s.transact(ctx, func(t tx) error {
		err := t.Where("seen_at < ? OR noticed_at < ?",
			at(t.now.Add(-stallMemory)), at(t.now.Add(-notice.ReminderGap))).Delete(&stallRow{}).Error
		if err != nil {
			return err
		}
		row := stallRow{n.Routine, cause, at(t.now), at(t.now)}
		created := t.createIfAbsent(&row)
		if created.Error != nil {
			return created.Error
		}
		if created.RowsAffected == 0 {
			return t.Model(&row).Update("seen_at", row.SeenAt).Error
		}
		return t.notify(n)
	})
}
