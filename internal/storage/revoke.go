package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"gorm.io/gorm/clause"

	"github.com/remit-run/remit/internal/audit"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// isRevoked selects the jobs that a revocation has yet to stop. One of `remit run` only shares
// its routine's name, so it counts if it was made before the revocation, and not afterwards.
const isRevoked = `(
	EXISTS (SELECT 1 FROM revocations WHERE routine = jobs.routine AND revoked_at >= jobs.created_at)
	OR jobs.cause <> 'run' AND EXISTS (SELECT 1 FROM routines WHERE name = jobs.routine AND paused = 'revoked'))`

// revokePause leaves the database to other work between two parts of a revoked backlog.
const revokePause = 3 * time.Millisecond

type revocationRow struct {
	Routine   string `gorm:"primaryKey"`
	RevokedAt millis
}

func (revocationRow) TableName() string { return "revocations" }

// Revoke pauses a routine, drops its grants, stops its live jobs and bars the
// retry of all its jobs so far. It returns how many it stopped. The name may
// also be one that only unstored routines have run under.
//
// The revocation is committed first, and the jobs follow in parts, so that no backlog is too large.
// Meanwhile none of them can start or be approved. If this is cut short, FinishRevocations does the rest.
func (s *Store) Revoke(ctx context.Context, name, author string) (stopped int, err error) {
	var live int64
	err = s.transact(ctx, func(t tx) error {
		if err := t.revoke(name, author); err != nil {
			return err
		}
		return t.Table("jobs").Where(isLive).Where(routineUnindexed+" = ?", name).Count(&live).Error
	})
	if err != nil {
		return 0, err
	}
	if stopped, err := s.StopRevoked(ctx, name); err != nil {
		return stopped, fmt.Errorf("the routine is revoked, and any worker or server stops the rest of its jobs: %w",
			err)
	}
	return int(live), nil
}

func (t tx) revoke(name, author string) error {
	_, err := loadRoutine(t.DB, name, t.store.dialect.lock)
	if errors.Is(err, refusal.ErrNotFound) {
		ids, _ := raw[[]string](t.DB, "SELECT id FROM jobs WHERE routine = ? LIMIT 1", storable(name))
		if len(ids) > 0 {
			err = nil
		}
	}
	if err != nil {
		return err
	}
	const pause = `
		UPDATE routines SET paused = 'revoked', next_slot = 0, next_at = 0, version = version + 1,
			also_paused = CASE WHEN paused = 'removed' THEN paused ELSE also_paused END
		WHERE name = ?`
	return errors.Join(
		t.Exec(pause, name).Error,
		t.Clauses(clause.OnConflict{UpdateAll: true}).Create(&revocationRow{name, at(t.now)}).Error,
		t.dropGrants(name),
		t.change(name, author, string(resource.Revoked)))
}

// StopRevoked stops whatever jobs a routine's revocation has left, and returns their number.
func (s *Store) StopRevoked(ctx context.Context, name string) (stopped int, err error) {
	ctx, name = audit.Without(ctx), storable(name)
	db := s.reader(ctx)
	revokedAt, err := scan[millis](db.Model(&revocationRow{}).Select("revoked_at").Where("routine = ?", name))
	if err != nil {
		return 0, err
	}
	live, err := raw[[]string](db, "SELECT id FROM jobs WHERE "+isLive+" AND "+routineUnindexed+" = ? AND "+isRevoked+
		" ORDER BY state = 'queued', id", name) // those under way first
	if err != nil {
		return 0, err
	}
	for some := range slices.Chunk(live, maxKeys) {
		err := s.transact(ctx, func(t tx) error { return t.stop(some, jobctx.ReasonRevoked, s.dialect.lock) })
		if err != nil {
			return stopped, err
		}
		stopped += len(some)
		time.Sleep(revokePause)
	}
	if revokedAt == 0 {
		return stopped, nil
	}
	// A later revocation stays.
	return stopped, s.remove(ctx, &revocationRow{}, "routine = ? AND revoked_at = ?", name, revokedAt)
}

// FinishRevocations stops the jobs of revocations that were cut short.
func (s *Store) FinishRevocations(ctx context.Context) error {
	var names []string
	errs := []error{s.reader(ctx).Model(&revocationRow{}).Pluck("routine", &names).Error}
	for _, name := range names {
		_, err := s.StopRevoked(ctx, name)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// stopIfRevoked stops a locked job that a revocation has yet to reach.
func (t tx) stopIfRevoked(job *jobRow) error {
	revoked, err := raw[[]string](t.DB, "SELECT id FROM jobs WHERE id = ? AND "+isRevoked, job.ID)
	if err != nil {
		return err
	}
	return t.stop(revoked, jobctx.ReasonRevoked, "")
}

func (t tx) refuseRevoked(job *jobRow) error {
	// Taking the routine's row first puts this retry before or after a revocation, never beside it.
	if err := t.Exec("SELECT name FROM routines WHERE name = ?"+t.store.dialect.lock, job.Routine).Error; err != nil {
		return err
	}
	var n int64
	err := t.Model(&changeRow{}).Where("routine = ? AND what = ? AND made_at >= ?",
		job.Routine, string(resource.Revoked), job.CreatedAt).Count(&n).Error
	if err == nil && n > 0 {
		return refusal.Conflictf(
			"the routine %q was revoked after job %s was made, so that job's context no longer counts; "+
				"resume the routine and trigger a new job", job.Routine, job.ID)
	}
	return err
}
