package service

import (
	"context"
	"slices"

	"github.com/remit-run/remit/internal/dryrun"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
)

// Check decides every step of a routine under the service's policy, and runs nothing.
func (s *Service) Check(ctx context.Context, by Caller, req resource.CheckRequest) (resource.Check, error) {
	return dryRun(ctx, s, request{by, Check, req.Routine.Name}, (*dryrun.Checker).Check, req)
}

// Explain decides one call of a routine under the service's policy, and does not run it.
func (s *Service) Explain(ctx context.Context, by Caller, req resource.ExplainRequest) (resource.ExplainedCall, error) {
	return dryRun(ctx, s, request{by, Explain, req.Routine.Name}, (*dryrun.Checker).Explain, req)
}

func dryRun[In, Out any](
	ctx context.Context, s *Service, req request, run func(*dryrun.Checker, context.Context, In) (Out, error), in In,
) (Out, error) {
	return onRoutine(ctx, s, req, func(ctx context.Context) (none Out, _ error) {
		if s.Policy == nil {
			return none, refusal.Conflict("this server was given no policy to decide calls under")
		}
		folders, err := s.store.Folders(ctx)
		if err != nil {
			return none, err
		}
		policy := s.Policy()
		policy.RoutineFolders = slices.Concat(policy.RoutineFolders, storage.LocalFolders(folders))
		checker, err := dryrun.New(policy, s.store.Location(), s.store)
		if err != nil {
			return none, err
		}
		return run(checker, ctx, in)
	})
}
