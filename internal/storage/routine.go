package storage

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// holdsBacklog reports whether any of some pauses keeps the routine's backlog from starting.
func holdsBacklog(pauses ...resource.Pause) bool {
	return slices.Contains(pauses, resource.Paused) || slices.Contains(pauses, resource.PausedFailing)
}

type routineRow struct {
	Name          string `gorm:"primaryKey"`
	Version       int64
	Spec          []byte
	Sealed        []byte
	Overrides     []byte
	Folder        string
	Problem       string
	Paused        resource.Pause
	AlsoPaused    resource.Pause
	PausedAt      millis
	NextSlot      millis
	NextAt        millis
	PauseAfter    int
	NotifySuccess bool
	Failures      int
	NoticedAt     millis // unused since format 4
	Failing       string
	LastJob       jobctx.JobID
	LastState     jobctx.State
	LastAt        millis
	LastSuccess   millis
	AfterName     string
	SuccessEvery  int64 // milliseconds, as is FinishWithin
	FinishWithin  int64
	WatchedSince  millis
	OverdueAt     millis
}

func (routineRow) TableName() string { return "routines" }

// routine decodes a row, with its credentials masked.
func (row *routineRow) routine() (resource.Routine, error) {
	r := resource.Routine{
		Version: row.Version, Folder: row.Folder, Problem: row.Problem, Paused: row.Paused, AlsoPaused: row.AlsoPaused,
		NextSlot: row.NextSlot.time(),
		NextAt:   row.NextAt.time(), Failures: row.Failures, LastJob: row.LastJob, LastState: row.LastState,
		LastAt: row.LastAt.time(), LastSuccess: row.LastSuccess.time(),
	}
	err := cmp.Or(decodeKnown(row.Spec, &r.Routine), decodeKnown(row.Overrides, &r.Overrides),
		knownValues(&r.Work, r.Approval))
	if errors.Is(err, ErrNewer) {
		return r, fmt.Errorf("the stored routine %q cannot be used here: %w", row.Name, err)
	}
	if err != nil {
		r.Name = row.Name
		return r, fmt.Errorf("the stored routine %q is damaged; delete it and apply its file again: %w", row.Name, err)
	}
	return r, nil
}

// revealed decodes a row with its true steps and inputs.
func (s *Store) revealed(row *routineRow) (resource.Routine, error) {
	r, err := row.routine()
	if err == nil {
		err = s.reveal(&r.Work, row.Sealed)
	}
	return r, err
}

func loadRoutine(db *gorm.DB, name, lock string) (*routineRow, error) {
	rows, err := raw[[]*routineRow](db, "SELECT * FROM routines WHERE name = ?"+lock, storable(name))
	if err != nil {
		return nil, wrap("read routine "+strconv.Quote(name), err)
	}
	if len(rows) == 0 {
		return nil, refusal.NoRoutine(name)
	}
	return rows[0], nil
}

// Routine returns a routine with its true steps and inputs, to make a job from.
func (s *Store) Routine(ctx context.Context, name string) (resource.Routine, error) {
	row, err := loadRoutine(s.reader(ctx), name, "")
	if err != nil {
		return resource.Routine{}, err
	}
	return s.revealed(row)
}

// Routines returns routines by name, with credentials masked: the named ones, or else all.
func (s *Store) Routines(ctx context.Context, names ...string) ([]resource.Routine, error) {
	query := s.reader(ctx).Order("name")
	if len(names) > 0 {
		query = query.Where("name IN ?", names)
	}
	return findAll(query, "list routines", func(row *routineRow) resource.Routine {
		r, err := row.routine()
		if err != nil {
			r.Problem = err.Error()
		}
		return r
	})
}

// Edit changes routines by name, all or none. Each is passed to edit with its true
// steps; one that is not stored comes with version zero. The edit returns what it
// did, for the record, or "" to leave no entry there. A routine whose approval
// block changes loses its standing grants.
func (s *Store) Edit(
	ctx context.Context, names []string, author string, edit func(*resource.Routine) (string, error),
) error {
	masker, err := s.masker(ctx)
	if err != nil {
		return err
	}
	return s.transact(ctx, func(t tx) error {
		for _, name := range names {
			if err := t.edit(masker, name, author, edit); err != nil {
				return err
			}
		}
		return nil
	})
}

func (t tx) edit(masker *mask.Masker, name, author string, edit func(*resource.Routine) (string, error)) error {
	r := resource.Routine{Routine: jobctx.Routine{Name: name}}
	row, err := loadRoutine(t.DB, name, t.store.dialect.lock)
	if errors.Is(err, refusal.ErrNotFound) {
		row, err = &routineRow{Name: name}, nil
	} else if err == nil {
		r, err = t.store.revealed(row)
	}
	if err != nil {
		return err
	}
	before, err1 := json.Marshal(r)
	approval, err2 := json.Marshal(r.Approval)
	what, err := edit(&r)
	after, err3 := json.Marshal(r)
	if err := errors.Join(err, err1, err2, err3); err != nil || bytes.Equal(before, after) {
		return err
	}
	if now, _ := json.Marshal(r.Approval); row.Version != 0 && !bytes.Equal(now, approval) { // it has just encoded
		if err := t.dropGrants(name); err != nil {
			return err
		}
	}
	if err := t.store.fill(masker, row, r); err != nil {
		return err
	}
	// A time, so that a routine that is deleted and applied again never repeats a version.
	row.Version = max(row.Version+1, time.Now().UnixMicro())
	if err := t.Clauses(clause.OnConflict{UpdateAll: true}).Create(row).Error; err != nil || what == "" {
		return err
	}
	return t.change(name, author, what)
}

func (s *Store) fill(masker *mask.Masker, row *routineRow, r resource.Routine) (err error) {
	if r.Work, row.Sealed, err = s.protect(masker, r.Work); err != nil {
		return err
	}
	if row.Spec, err = json.Marshal(r.Routine); err != nil {
		return err
	}
	if holdsBacklog(r.Paused, r.AlsoPaused) && !holdsBacklog(row.Paused, row.AlsoPaused) {
		row.PausedAt = at(s.Now())
	}
	if row.SuccessEvery == 0 || unwatched(row.Paused) {
		row.WatchedSince = at(s.Now())
	}
	row.SuccessEvery = time.Duration(r.Expect.SuccessEvery).Milliseconds()
	row.FinishWithin = time.Duration(r.Expect.FinishWithin).Milliseconds()
	row.AfterName = storable(r.After)
	row.Paused, row.AlsoPaused = r.Paused, r.AlsoPaused
	row.Folder, row.Problem, row.Failures = r.Folder, storable(r.Problem), r.Failures
	row.NextSlot, row.NextAt, row.PauseAfter = at(r.NextSlot), at(r.NextAt), r.PauseAfter
	row.NotifySuccess = r.Notify != nil && slices.Contains(r.Notify.Events, jobctx.NoticeSuccess)
	row.Overrides, err = json.Marshal(r.Overrides)
	return err
}

// Delete removes a routine, its grants and what it remembers. Its jobs stay, and live ones carry on.
func (s *Store) Delete(ctx context.Context, name, author string) error {
	return s.transact(ctx, func(t tx) error {
		row, err := loadRoutine(t.DB, name, s.dialect.lock)
		if err != nil {
			return err
		}
		return errors.Join(t.DB.Delete(row).Error, t.dropGrants(name),
			t.Delete(&rememberedRow{}, "routine = ?", name).Error, t.change(name, author, "deleted"))
	})
}
