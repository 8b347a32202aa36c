package storage

import (
	"cmp"
	"context"
	"time"

	"gorm.io/gorm"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

type jobRow struct {
	ID          string
	Routine     string
	State       jobctx.State
	Dispatch    dispatchState `gorm:"column:hold"`
	Subqueue    Subqueue      `gorm:"column:lane"`
	Fence       int64
	Cancel      jobctx.Reason   // set when a running job is to stop
	Session     jobctx.WorkerID // the worker that has or had the lease
	Worker      string
	Reason      jobctx.Reason
	Detail      string
	Cause       jobctx.Trigger
	Queue       string
	Node        string
	Machine     string
	Holder      jobctx.WorkerID // a foreground worker that alone may claim the job
	Overlap     jobctx.Overlap  // set if the job must not start beside another of its routine
	Dedupe      string
	Scratch     string
	Missed      int
	ScheduledAt millis
	CreatedAt   millis `gorm:"autoCreateTime:false"`
	ReadyAt     millis
	StartedAt   millis
	ClaimedAt   millis
	EndedAt     millis
	Ran         int64 // milliseconds of running time before the current claim
	Digest      []byte
	Envelope    []byte

	Parent      string
	ParentCall  jobctx.Position
	Attempt     int
	HasChildren bool
	Width       int
	Awaits      awaited
	Ending      string
	Cleanup     cleanupState
	LockName    string

	ToolsVersion int64
}

func (jobRow) TableName() string { return "jobs" }

// head returns the job without what its envelope holds.
func (r *jobRow) head() jobctx.Job {
	job := jobctx.Job{
		ID: jobctx.JobID(r.ID), Routine: r.Routine, State: r.State, Reason: r.Reason, Detail: r.Detail,
		Worker: r.Worker, Trigger: r.Cause, Queue: r.Queue, Node: r.Node, Machine: r.Machine, Missed: r.Missed,
		Parent: jobctx.JobID(r.Parent), ParentCall: r.ParentCall, ToolsVersion: r.ToolsVersion,
		CreatedAt: r.CreatedAt.time(), StartedAt: r.StartedAt.time(), EndedAt: r.EndedAt.time(),
	}
	if r.ScheduledAt != 0 {
		job.ScheduledAt = new(r.ScheduledAt.time())
	}
	return job
}

func (r *jobRow) job() jobctx.Job {
	job := r.head()
	if _, err := unpack(r.Envelope, &job); err != nil {
		job.Detail = cmp.Or(job.Detail, err.Error())
	}
	return job
}

func loadJob(db *gorm.DB, id jobctx.JobID, lock string) (*jobRow, error) {
	rows, err := raw[[]*jobRow](db, "SELECT * FROM jobs WHERE id = ?"+lock, id)
	if err != nil {
		return nil, wrap("read job "+string(id), err)
	}
	if len(rows) == 0 {
		return nil, jobListing.notFound(string(id))
	}
	return rows[0], nil
}

func (t tx) job(id jobctx.JobID) (*jobRow, error) { return loadJob(t.DB, id, t.store.dialect.lock) }

// transactJob changes one job in a transaction that holds its row's lock.
func (s *Store) transactJob(ctx context.Context, id jobctx.JobID, change func(tx, *jobRow) error) error {
	return s.transact(ctx, func(t tx) error {
		row, err := t.job(id)
		if err != nil {
			return err
		}
		return change(t, row)
	})
}

// Job returns the job whose id is, starts with or ends with id.
// With patterns, it looks only among those of the routines that one of them matches.
func (s *Store) Job(ctx context.Context, id jobctx.JobID, patterns ...string) (jobctx.Job, error) {
	full, err := s.resolve(ctx, jobListing, string(id), patterns)
	if err != nil {
		return jobctx.Job{}, err
	}
	row, err := loadJob(s.reader(ctx), jobctx.JobID(full), "")
	if err != nil {
		return jobctx.Job{}, err
	}
	return row.job(), nil
}

// Jobs returns jobs, newest first.
// With patterns, it returns only those of the routines that one of them matches.
func (s *Store) Jobs(ctx context.Context, f resource.JobFilter, patterns ...string) ([]jobctx.Job, error) {
	return findAll(s.filtered(ctx, f, patterns).Limit(cmp.Or(f.Limit, 50)), "list jobs", (*jobRow).job)
}

// filtered selects the jobs that fit a filter, whatever its limit, newest first.
func (s *Store) filtered(ctx context.Context, f resource.JobFilter, patterns []string) *gorm.DB {
	query := s.matching(s.reader(ctx).Table("jobs"), patterns).Order("id DESC")
	if f.Routine != "" {
		query = query.Where("routine = ?", storable(f.Routine))
	}
	if f.Parent != "" {
		query = query.Where("parent = ? AND parent <> ''", storable(string(f.Parent)))
	}
	if f.State != "" {
		query = query.Where("state = ?", storable(string(f.State)))
	}
	if f.State != "" && f.State != jobctx.Succeeded {
		query = query.Where("state <> 'succeeded'")
	}
	if f.Before != "" {
		query = query.Where("id < ?", storable(string(f.Before)))
	}
	return query
}

// Holder returns the id of the foreground worker that a job is reserved for, or "".
func (s *Store) Holder(ctx context.Context, id jobctx.JobID) (jobctx.WorkerID, error) {
	return raw[jobctx.WorkerID](s.reader(ctx), "SELECT holder FROM jobs WHERE id = ?", id)
}

// Tallies counts the live jobs, and those that ended since a time. The zero time counts live jobs alone.
func (s *Store) Tallies(ctx context.Context, since time.Time) ([]resource.Tally, error) {
	query := s.reader(ctx).Table("jobs").Where(isLive)
	if !since.IsZero() {
		query = query.Or("ended_at >= ?", at(since))
	}
	var tallies []resource.Tally
	err := query.Select(
		"routine, state, reason, SUM(CASE WHEN missed > 0 THEN missed ELSE 1 END) AS count, MAX(id) AS latest").
		Group("routine, state, reason").Order("routine, state, reason").Scan(&tallies).Error
	return tallies, wrap("count jobs", err)
}

// NeedsNewer reports whether a job has keys or values that only a newer Remit knows.
func (s *Store) NeedsNewer(ctx context.Context, id jobctx.JobID) (bool, error) {
	row, err := loadJob(s.reader(ctx), id, "")
	return err == nil && s.understands(row.Envelope) != nil, err
}

// A SlotRecord sums up the jobs of one scheduled time.
type SlotRecord struct {
	Slot int64 // in Unix milliseconds
	Jobs int
	// Covered is set if one has succeeded or is live.
	Covered bool
}

// SlotHistory returns the records of a routine's slots from one time to another, by their Slot.
func (s *Store) SlotHistory(ctx context.Context, routine string, first, last time.Time) (map[int64]SlotRecord, error) {
	rows, err := raw[[]SlotRecord](s.reader(ctx), `
		SELECT scheduled_at AS slot, COUNT(*) AS jobs,
			COUNT(CASE WHEN state = 'succeeded' OR ended_at = 0 THEN 1 END) > 0 AS covered
		FROM jobs WHERE routine = ? AND scheduled_at BETWEEN ? AND ? GROUP BY scheduled_at`,
		routine, at(first), at(last))
	slots := map[int64]SlotRecord{}
	for _, row := range rows {
		slots[row.Slot] = row
	}
	return slots, err
}
