package service

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/remit-run/remit/internal/dryrun"
	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

// replayJobs is how many of each routine's latest jobs Replay reads.
const replayJobs = 1000

// Check decides every step of a routine under the service's policy, and runs nothing.
func (s *Service) Check(ctx context.Context, by Caller, req resource.CheckRequest) (resource.Check, error) {
	return perform(ctx, s, request{by, Check, req.Routine.Name}, func(ctx context.Context) (resource.Check, error) {
		checker, err := s.checker(ctx, by, &req.Routine, nil)
		if err = cmp.Or(err, confineAll(by, req.Beside)); err != nil {
			return resource.Check{}, err
		}
		return checker.Check(ctx, req)
	})
}

// Explain decides one call of a routine under the service's policy, and does not run it.
func (s *Service) Explain(ctx context.Context, by Caller, req resource.ExplainRequest) (resource.ExplainedCall, error) {
	asked := request{by, Explain, req.Routine.Name}
	return perform(ctx, s, asked, func(ctx context.Context) (resource.ExplainedCall, error) {
		checker, err := s.checker(ctx, by, &req.Routine, nil)
		if err = cmp.Or(err, confineAll(by, req.Parents)); err != nil {
			return resource.ExplainedCall{}, err
		}
		return checker.Explain(ctx, req)
	})
}

// Replay decides recorded calls again under another routine or policy, and runs nothing.
func (s *Service) Replay(ctx context.Context, by Caller, req resource.ReplayRequest) (resource.Replay, error) {
	name := cmp.Or(req.Routine, &jobctx.Routine{}).Name
	return perform(ctx, s, request{by, Replay, name}, func(ctx context.Context) (resource.Replay, error) {
		if req.Routine == nil && req.Policy == nil {
			return resource.Replay{}, refusal.Invalidf("give a routine, a policy or both")
		}
		checker, err := s.checker(ctx, by, req.Routine, req.Policy)
		if err != nil {
			return resource.Replay{}, err
		}
		names := []string{name}
		if req.Routine == nil {
			if names, err = s.store.RoutinesWithJobs(ctx, by.Routines); err != nil {
				return resource.Replay{}, err
			}
		}
		replayer := checker.Replayer(req)
		for _, name := range names {
			if err := s.replayRoutine(ctx, replayer, name); err != nil {
				return resource.Replay{}, err
			}
		}
		return replayer.Replay, nil
	})
}

func (s *Service) replayRoutine(ctx context.Context, replayer *dryrun.Replayer, name string) error {
	jobs, err := s.store.Jobs(ctx, resource.JobFilter{Routine: name, Limit: replayJobs})
	for i := 0; err == nil && i < len(jobs); i++ {
		var events []jobctx.Event
		if events, err = s.store.Journal(ctx, jobs[i].ID); err == nil {
			err = replayer.Add(ctx, jobs[i], events)
		}
	}
	return err
}

// checker returns one for a caller and, if it is not nil, a routine of theirs.
// It has the service's policy, with the worker's context replaced if one is given.
func (s *Service) checker(
	ctx context.Context, by Caller, r *jobctx.Routine, worker *jobctx.Context,
) (*dryrun.Checker, error) {
	if r != nil {
		if err := confine(by, r); err != nil {
			return nil, err
		}
	}
	if s.Policy == nil {
		return nil, refusal.Conflictf("this server was given no policy to decide calls under")
	}
	if err := errors.Join(worker.Validate(), execution.Anchored(worker)); err != nil {
		return nil, refusal.Invalidf("the policy: %v", err)
	}
	folders, err := s.store.Folders(ctx)
	if err != nil {
		return nil, err
	}
	policy := s.Policy()
	policy.Approval = cmp.Or(worker, policy.Approval)
	policy.RoutineFolders = slices.Concat(policy.RoutineFolders, storage.LocalFolders(folders))
	return dryrun.New(policy, s.store.Location(), visibleStore{s.store, by})
}

// A visibleStore is what a dry run may read on a caller's behalf.
type visibleStore struct {
	dryrun.Store
	by Caller
}

func (v visibleStore) Routines(ctx context.Context, names ...string) ([]resource.Routine, error) {
	list, err := v.Store.Routines(ctx, names...)
	return visible(v.by, list, routineName), err
}
