package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/store"
)

// Apply stores routines, all or none. Each keeps its overrides, its pause and its
// history. Jobs that already exist keep the context that they were made with.
func (s *Scheduler) Apply(ctx context.Context, author string, routines ...jobctx.Routine) error {
	return s.apply(ctx, author, "", routines)
}

func (s *Scheduler) apply(ctx context.Context, author, folder string, routines []jobctx.Routine) error {
	byName := map[string]jobctx.Routine{}
	for _, r := range routines {
		if other, taken := byName[r.Name]; taken {
			return invalid(fmt.Sprintf("%s and %s both name the routine %q; give one another `name`", other.File, r.File, r.Name))
		}
		if _, err := NewJob(&r, jobctx.Overrides{}, Request{}); err != nil {
			return err
		}
		byName[r.Name] = r
	}
	now := s.store.Now()
	return s.store.Edit(ctx, slices.Sorted(maps.Keys(byName)), author, func(stored *store.Routine) (string, error) {
		r := byName[stored.Name]
		same := stored.Paused != store.Removed && stored.Schedule == r.Schedule && stored.Timezone == r.Timezone && stored.At.Equal(r.At)
		stored.Routine, stored.Folder, stored.Problem = r, folder, ""
		if stored.Paused == store.Removed {
			stored.Paused = ""
		}
		if same {
			setSlot(stored, stored.NextSlot)
			return "applied", nil
		}
		return "applied", restart(stored, now)
	})
}

// restart aims a routine at its first slot after now, so that it does not catch up.
func restart(r *store.Routine, now time.Time) error {
	next, err := slots(&r.Routine)
	if err != nil {
		return invalid(fmt.Sprintf("routine %q: %v", r.Name, err))
	}
	if setSlot(r, next(now)); r.Paused != "" {
		setSlot(r, time.Time{})
	}
	return nil
}

func setSlot(r *store.Routine, slot time.Time) {
	if r.NextSlot, r.NextAt = slot.UTC(), slot; !slot.IsZero() {
		r.NextAt = slot.Add(jitter(&r.Routine))
	}
}

// Sync makes the stored routines of a folder match its files. Broken has the error
// of each file that did not load, by path: its routine keeps running as it was, and
// shows the error. A routine whose file has gone stops, and keeps its history.
func (s *Scheduler) Sync(ctx context.Context, folder string, routines []jobctx.Routine, broken map[string]error) error {
	const author = "the routines folder"
	for some := range slices.Chunk(routines, fireBatch) {
		if err := s.apply(ctx, author, folder, some); err != nil {
			return err
		}
	}
	stored, err := s.store.Routines(ctx)
	if err != nil {
		return err
	}
	present := map[string]bool{}
	for _, r := range routines {
		present[r.Name] = true
	}
	var absent []string
	for _, r := range stored {
		if r.Folder == folder && !present[r.Name] {
			absent = append(absent, r.Name)
		}
	}
	return s.edit(ctx, author, absent, func(r *store.Routine) (string, error) {
		if err := broken[r.File]; err != nil {
			r.Problem = err.Error()
			return "", nil
		}
		if r.Problem = ""; r.Paused != store.Revoked { // putting the file back must not undo a revocation
			r.Paused = store.Removed
		}
		setSlot(r, time.Time{})
		return "its file was removed", nil
	})
}

// edit changes routines that must exist.
func (s *Scheduler) edit(ctx context.Context, author string, names []string, change func(*store.Routine) (string, error)) error {
	return s.store.Edit(ctx, names, author, func(r *store.Routine) (string, error) {
		if r.Version == 0 {
			return "", store.NoRoutine(r.Name)
		}
		return change(r)
	})
}

// Pause stops a routine's schedule and its webhook. Live jobs carry on, and a person can still trigger it.
func (s *Scheduler) Pause(ctx context.Context, name, author string) error {
	return s.edit(ctx, author, []string{name}, func(r *store.Routine) (string, error) {
		r.Paused = cmp.Or(r.Paused, store.Paused)
		setSlot(r, time.Time{})
		return "paused", nil
	})
}

// Resume undoes a pause or a revocation. The routine does not catch up.
func (s *Scheduler) Resume(ctx context.Context, name, author string) error {
	return s.edit(ctx, author, []string{name}, func(r *store.Routine) (string, error) {
		switch r.Paused {
		case "":
			return "", nil
		case store.Removed:
			return "", removed(r)
		case store.PausedFailing:
			r.Failures = 0
		case store.Paused, store.Revoked:
		}
		r.Paused = ""
		return "resumed", restart(r, s.store.Now())
	})
}

func removed(r *store.Routine) error {
	return refused(fmt.Sprintf("the file of the routine %q has left %s; put it back, or apply it", r.Name, r.Folder))
}

// Delete removes a routine and its grants. Its jobs stay.
func (s *Scheduler) Delete(ctx context.Context, name, author string) error {
	return s.store.Delete(ctx, name, author)
}

// Revoke pauses a routine, drops its grants, stops its live jobs, whose number it
// returns, and bars the retry of all its jobs so far.
func (s *Scheduler) Revoke(ctx context.Context, name, author string) (int, error) {
	return s.store.Revoke(ctx, name, author)
}
