package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
)

// Placement says whether the node that a routine's jobs are pinned to is there to run them.
func (s *Service) Placement(ctx context.Context, by Caller, r resource.Routine) (resource.Placement, error) {
	return onRoutine(ctx, s, request{by, ReadRoutines, r.Name}, func(ctx context.Context) (resource.Placement, error) {
		p := resource.Placement{Node: nodeOf(r)}
		pins, err := s.store.Pins(ctx, r.Name)
		if err != nil || p.Node == "" && len(pins) == 0 {
			return p, err
		}
		workers, err := s.store.Workers(ctx)
		p.Nodes = resource.NodesServing(workers, cmp.Or(r.Queue, resource.DefaultQueue))
		p.Absent = p.Node != "" && !slices.Contains(p.Nodes, p.Node)
		p.Stalled = slices.DeleteFunc(pins, func(pin resource.Pin) bool { return slices.Contains(p.Nodes, pin.Node) })
		return p, err
	})
}

func nodeOf(r resource.Routine) string { return cmp.Or(r.Overrides.Node, r.Node) }

// Repin frees a routine's jobs that wait to start on a node. They go where a new job of the routine would.
// It returns that place, and how many went there.
func (s *Service) Repin(ctx context.Context, by Caller, name, from string) (resource.Pin, error) {
	return onRoutine(ctx, s, request{by, Repin, name}, func(ctx context.Context) (to resource.Pin, _ error) {
		r, err := routines.Find(ctx, s.store, name)
		if err != nil {
			return to, err
		}
		if to.Node = nodeOf(r); to.Node == from {
			return to, refusal.Invalidf("the routine %q still has node=%s; correct or clear that first", name, from)
		}
		to.Jobs, err = s.store.Repin(ctx, name, from, to.Node, by.Author())
		return to, err
	})
}
