package service

import (
	"context"
	"slices"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// SearchJobs returns the next jobs that fit a search, newest first.
func (s *Service) SearchJobs(ctx context.Context, by Caller, q resource.JobSearch) (resource.FoundJobs, error) {
	return perform(ctx, s, request{by, ReadJobs, q.Routine}, func(ctx context.Context) (resource.FoundJobs, error) {
		if err := s.resolveFilter(ctx, by, &q.JobFilter); err != nil {
			return resource.FoundJobs{}, err
		}
		return s.store.SearchJobs(ctx, q, by.Routines)
	})
}

// SearchRoutines returns the routines that fit a search, by name, with credentials masked.
func (s *Service) SearchRoutines(ctx context.Context, by Caller, q resource.RoutineSearch) ([]resource.Routine, error) {
	return perform(ctx, s, request{by, ReadRoutines, ""}, func(ctx context.Context) ([]resource.Routine, error) {
		return s.store.SearchRoutines(ctx, q, by.Routines)
	})
}

// resolveFilter refuses a state that does not exist, and gives the parent its full id.
func (s *Service) resolveFilter(ctx context.Context, by Caller, f *resource.JobFilter) error {
	if f.State != "" && !slices.Contains(resource.States, f.State) {
		return refusal.Invalidf("there is no state %.40q; the states are %v", f.State, resource.States)
	}
	if f.Parent == "" {
		return nil
	}
	parent, err := s.store.Job(ctx, f.Parent, by.Routines...)
	f.Parent = parent.ID
	return err
}

// RecentJobs returns the newest jobs of each of a few routines, without their plans and contexts.
func (s *Service) RecentJobs(
	ctx context.Context, by Caller, routines []string, limit int,
) (map[string][]jobctx.Job, error) {
	return perform(ctx, s, request{by, ReadJobs, ""}, func(ctx context.Context) (map[string][]jobctx.Job, error) {
		seen := visible(by, slices.Clone(routines), func(name string) string { return name })
		return s.store.RecentJobs(ctx, seen, limit)
	})
}
