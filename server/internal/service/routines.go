package service

import (
	"context"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/review"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
)

// Routines returns stored routines by name, with credentials masked.
func (s *Service) Routines(ctx context.Context, by Caller, f resource.RoutineFilter) ([]resource.Routine, error) {
	return perform(ctx, s, request{by, ReadRoutines, f.Name}, func(ctx context.Context) ([]resource.Routine, error) {
		var names []string
		if f.Name != "" {
			names = []string{f.Name}
		}
		list, err := s.store.Routines(ctx, names...)
		list = visible(by, list, routineName)
		if err == nil && len(list) < len(names) {
			return nil, refusal.NoRoutine(f.Name)
		}
		for i := 0; f.Newest && err == nil && i < len(list); i++ {
			err = s.addNewest(ctx, &list[i])
		}
		return list, err
	})
}

func routineName(r resource.Routine) string { return r.Name }

// FileProblems returns the files of routines folders that have never been applied.
// Nobody can tell whose routines they hold, so a limited caller gets none.
func (s *Service) FileProblems(ctx context.Context, by Caller) ([]resource.FileProblem, error) {
	return perform(ctx, s, request{by, ReadRoutines, ""}, func(ctx context.Context) ([]resource.FileProblem, error) {
		if by.limited() {
			return nil, nil
		}
		return s.store.FileProblems(ctx)
	})
}

func (s *Service) addNewest(ctx context.Context, r *resource.Routine) error {
	if r.LastState != "" {
		return nil
	}
	jobs, err := s.store.Jobs(ctx, resource.JobFilter{Routine: r.Name, Limit: 1})
	if len(jobs) > 0 && jobs[0].Trigger != jobctx.ByRun { // what `run` starts only shares the name
		r.Newest = &jobs[0]
	}
	return err
}

// Routine returns one stored routine, with credentials masked.
func (s *Service) Routine(ctx context.Context, by Caller, name string) (resource.Routine, error) {
	return s.changeRoutine(ctx, request{by, ReadRoutines, name}, func(context.Context) error { return nil })
}

// changeRoutine performs an operation on a routine, and returns the routine as it then is.
func (s *Service) changeRoutine(
	ctx context.Context, req request, change func(context.Context) error,
) (resource.Routine, error) {
	return onRoutine(ctx, s, req, func(ctx context.Context) (resource.Routine, error) {
		if err := change(ctx); err != nil {
			return resource.Routine{}, err
		}
		return routines.Find(ctx, s.store, req.target)
	})
}

// Changes returns a routine's last hundred changes, newest first.
func (s *Service) Changes(ctx context.Context, by Caller, name string) ([]resource.Change, error) {
	return onRoutine(ctx, s, request{by, ReadRoutines, name}, func(ctx context.Context) ([]resource.Change, error) {
		return s.store.Changes(ctx, name)
	})
}

// namesPerQuery keeps a query within the number of parameters that a database takes.
const namesPerQuery = 1000

// Apply stores routines, all or none, and returns them as they are stored.
func (s *Service) Apply(ctx context.Context, by Caller, list []jobctx.Routine) ([]resource.Routine, error) {
	names := make([]string, len(list))
	for i, r := range list {
		names[i] = r.Name
	}
	req := request{by, Apply, strings.Join(names, " ")}
	return perform(ctx, s, req, func(ctx context.Context) (stored []resource.Routine, _ error) {
		if err := confineAll(by, list); err != nil {
			return nil, err
		}
		if err := s.scheduler.Apply(ctx, by.Author(), list...); err != nil {
			return nil, err
		}
		for some := range slices.Chunk(names, namesPerQuery) {
			found, err := s.store.Routines(ctx, some...)
			if err != nil {
				return nil, err
			}
			stored = append(stored, found...)
		}
		return stored, nil
	})
}

// Delete removes a routine and its grants. Its jobs stay.
func (s *Service) Delete(ctx context.Context, by Caller, name string) error {
	_, err := onRoutine(ctx, s, request{by, Delete, name}, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, s.scheduler.Delete(ctx, name, by.Author())
	})
	return err
}

// Pause stops a routine's schedule and its webhook.
func (s *Service) Pause(ctx context.Context, by Caller, name string) (resource.Routine, error) {
	return s.changeRoutine(ctx, request{by, Pause, name}, func(ctx context.Context) error {
		return s.scheduler.Pause(ctx, name, by.Author())
	})
}

// Resume undoes a pause. Undoing a revocation needs admin, as making one does.
func (s *Service) Resume(ctx context.Context, by Caller, name string) (resource.Routine, error) {
	return s.changeRoutine(ctx, request{by, Resume, name}, func(ctx context.Context) error {
		r, err := routines.Find(ctx, s.store, name)
		if err != nil {
			return err
		}
		if r.Paused == resource.Revoked && !by.Allows(admin) {
			return by.lacks(admin, "resuming a revoked routine")
		}
		return s.scheduler.Resume(ctx, name, by.Author())
	})
}

// Revoke pauses a routine, drops its grants and stops its live jobs, whose number it returns.
func (s *Service) Revoke(ctx context.Context, by Caller, name string) (int, error) {
	return onRoutine(ctx, s, request{by, Revoke, name}, func(ctx context.Context) (int, error) {
		return s.scheduler.Revoke(ctx, name, by.Author())
	})
}

// SetOverrides saves overrides with a routine, after removing all of its earlier ones if reset is set.
func (s *Service) SetOverrides(
	ctx context.Context, by Caller, name string, settings routines.Settings, reset bool,
) (jobctx.Overrides, error) {
	return onRoutine(ctx, s, request{by, SetOverrides, name}, func(ctx context.Context) (jobctx.Overrides, error) {
		if len(settings) == 0 && !reset {
			return jobctx.Overrides{}, refusal.Invalidf("give at least one KEY=VALUE; nothing was saved")
		}
		return routines.Set(ctx, s.store, name, by.Author(), settings, reset)
	})
}

// Learn returns the smallest context that covers a routine's recorded calls.
func (s *Service) Learn(ctx context.Context, by Caller, name string) (resource.Lesson, error) {
	return onRoutine(ctx, s, request{by, Learn, name}, func(ctx context.Context) (resource.Lesson, error) {
		return review.Learn(ctx, s.store, name)
	})
}

// State returns what a routine's jobs have remembered, by key.
func (s *Service) State(ctx context.Context, by Caller, name string) ([]resource.Remembered, error) {
	return onRoutine(ctx, s, request{by, ReadState, name}, func(ctx context.Context) ([]resource.Remembered, error) {
		return s.store.Remembered(ctx, name)
	})
}

// Forget drops one of the values that a routine's jobs have remembered.
func (s *Service) Forget(ctx context.Context, by Caller, name, key string) error {
	_, err := onRoutine(ctx, s, request{by, Forget, name}, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, s.store.Forget(ctx, name, key, by.Author())
	})
	return err
}
