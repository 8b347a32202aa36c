package scheduler

import (
	"cmp"
	"context"
	"time"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
)

// Apply stores routines, all or none. Each keeps its overrides, its pause and its
// history. Jobs that already exist keep the context that they were made with.
func (s *Scheduler) Apply(ctx context.Context, author string, list ...jobctx.Routine) error {
	return routines.Apply(ctx, s.store, author, "", list)
}

// Pause stops a routine's schedule and its webhook. Jobs under way carry on, a backlog
// under `overlap: queue` waits for Resume, and a person can still trigger it.
func (s *Scheduler) Pause(ctx context.Context, name, author string) error {
	return routines.Edit(ctx, s.store, author, []string{name}, func(r *resource.Routine) (string, error) {
		r.Paused = cmp.Or(r.Paused, resource.Paused)
		if r.Paused == resource.Removed {
			r.AlsoPaused = cmp.Or(r.AlsoPaused, resource.Paused)
		}
		routines.SetNextSlot(r, time.Time{})
		return "paused", nil
	})
}

// Resume undoes a pause or a revocation. The routine does not catch up.
func (s *Scheduler) Resume(ctx context.Context, name, author string) error {
	// A revocation that was cut short has left jobs that must not come back to life.
	if _, err := s.store.StopRevoked(ctx, name); err != nil {
		return err
	}
	return routines.Edit(ctx, s.store, author, []string{name}, func(r *resource.Routine) (string, error) {
		if r.Paused == resource.PausedFailing || r.AlsoPaused == resource.PausedFailing {
			r.Failures = 0
		}
		switch {
		case r.Paused == "":
			return "", nil
		case r.Paused == resource.Removed && r.AlsoPaused == "":
			return "", removed(r)
		case r.Paused == resource.Removed || r.AlsoPaused == resource.Removed:
			r.Paused, r.AlsoPaused = resource.Removed, ""
		default:
			r.Paused = ""
		}
		return "resumed", routines.Restart(r, s.store.Now())
	})
}

func removed(r *resource.Routine) error {
	return refusal.Conflictf("the file of the routine %q has left %s; put it back, or apply it",
		r.Name, r.Folder)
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
