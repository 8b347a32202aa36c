package service

import (
	"context"
	"slices"

	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
)

// maxChain is the most links that a chain is followed for, in each direction.
const maxChain = 20

// A Chain has the links that lead to a routine, the farthest first, and those that lead on from it.
type Chain struct {
	Before, After []routines.Link
	// Cut is set if there are more.
	Cut bool
}

// Chain follows a routine's `after` and `run` both ways, among the routines that the caller sees.
func (s *Service) Chain(ctx context.Context, by Caller, name string) (Chain, error) {
	return onRoutine(ctx, s, request{by, ReadRoutines, name}, func(ctx context.Context) (chain Chain, _ error) {
		own, err := s.linksOf(ctx, by, name)
		if err != nil {
			return chain, err
		}
		from := func(l routines.Link) string { return l.From }
		to := func(l routines.Link) string { return l.To }
		if chain.Before, err = s.follow(ctx, by, name, own, to, from); err != nil {
			return chain, err
		}
		chain.After, err = s.follow(ctx, by, name, own, from, to)
		chain.Cut = max(len(chain.Before), len(chain.After)) >= maxChain
		slices.Reverse(chain.Before)
		return chain, err
	})
}

// follow walks from a routine, whose links are given, along each link from its near end to its far one.
func (s *Service) follow(
	ctx context.Context, by Caller, start string, links []routines.Link, near, far func(routines.Link) string,
) (walked []routines.Link, err error) {
	reached := []string{start}
	for i := 0; i < len(reached) && len(walked) < maxChain; i++ {
		if i > 0 {
			if links, err = s.linksOf(ctx, by, reached[i]); err != nil {
				return nil, err
			}
		}
		for _, link := range links {
			link.Place = "" // two steps that run one routine are one link
			if near(link) != reached[i] || slices.Contains(walked, link) {
				continue
			}
			walked = append(walked, link)
			reached = distinct.Append(reached, far(link))
		}
	}
	return walked, nil
}

// linksOf returns the links that a routine declares, and those of the routines that name it.
func (s *Service) linksOf(ctx context.Context, by Caller, name string) (links []routines.Link, _ error) {
	own, err := s.store.Routines(ctx, name)
	if err != nil {
		return nil, err
	}
	others, err := s.store.RoutinesNaming(ctx, name, maxChain)
	for _, r := range visible(by, append(own, others...), routineName) {
		if r.Paused != resource.Removed || r.Name == name {
			links = append(links, routines.Links(&r.Routine)...)
		}
	}
	return links, err
}

// BackfillProgress says how far a routine's latest backfill has got.
func (s *Service) BackfillProgress(ctx context.Context, by Caller, name string) (resource.BackfillProgress, error) {
	return onRoutine(ctx, s, request{by, ReadJobs, name}, func(ctx context.Context) (resource.BackfillProgress, error) {
		return s.store.BackfillProgress(ctx, name)
	})
}
