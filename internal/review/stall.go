package review

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

const (
	// One routine's jobs count as hung once they have held every slot for hungAfter.
	hungAfter = 20 * time.Second
	// Jobs of several routines that fill the slots are an ordinary busy time, up to the default timeout.
	busyFor = time.Hour
)

// Stalls returns the routines whose jobs cannot start.
func Stalls(ctx context.Context, st *storage.Store) ([]resource.Stall, error) {
	stalls := []resource.Stall{}
	backlog, err := st.Backlog(ctx)
	subqueues := slices.AppendSeq(backlog.Pending, maps.Keys(backlog.Dispatched))
	if err != nil || len(subqueues) == 0 {
		return stalls, err
	}
	c, err := readCapacity(ctx, st)
	if err != nil {
		return nil, err
	}
	for _, subqueue := range distinct.Sorted(subqueues) {
		found, err := c.stallsIn(ctx, subqueue, backlog.Dispatched[subqueue])
		if err != nil {
			return nil, err
		}
		stalls = append(stalls, found...)
	}
	return stalls, nil
}

// A capacity is the live workers, and the jobs in their slots.
type capacity struct {
	store     *storage.Store
	workers   []resource.Worker
	occupants []storage.Occupant
}

func readCapacity(ctx context.Context, st *storage.Store) (c capacity, err error) {
	c.store = st
	if c.workers, err = st.Workers(ctx); err != nil {
		return c, err
	}
	c.workers = slices.DeleteFunc(c.workers, func(w resource.Worker) bool { return !w.Alive })
	c.occupants, err = st.Occupants(ctx)
	return c, err
}

// stallsIn looks at one subqueue, whose oldest dispatched job is head.
func (c capacity) stallsIn(
	ctx context.Context, subqueue storage.Subqueue, head jobctx.JobID,
) (stalls []resource.Stall, err error) {
	workers := slices.DeleteFunc(slices.Clone(c.workers), func(w resource.Worker) bool {
		return !slices.Contains(storage.SubqueuesOf(w), subqueue)
	})
	hung := c.hung(workers)
	served := len(workers) > 0
	if served && head != "" {
		newer, _ := c.store.NeedsNewer(ctx, head) // it may just have been pruned
		served = !newer
	}
	if served && hung == nil {
		return nil, nil
	}
	waiters, err := c.store.Waiters(ctx, subqueue)
	if err != nil {
		return nil, err
	}
	for _, w := range waiters {
		stall := resource.Stall{Routine: w.Routine, Cause: resource.NoWorker, Count: w.Count, Job: w.Oldest}
		if !served {
			job, err := c.store.Job(ctx, w.Oldest)
			if err != nil {
				return nil, err
			}
			if stall.Detail, err = noWorker(ctx, c.store, job); err != nil {
				return nil, err
			}
		} else if w.Routine != hung[0].Routine || w.Batched < w.Count { // a batch is meant to wait for its own jobs
			stall.Cause, stall.Detail = resource.SlotsFull, describeHung(hung, c.store.Now())
		}
		if stall.Detail != "" {
			stalls = append(stalls, stall)
		}
	}
	return stalls, nil
}

// hung returns the jobs in some workers' slots, oldest first, if they fill them all and have done so for long.
func (c capacity) hung(workers []resource.Worker) []storage.Occupant {
	free := map[jobctx.WorkerID]int{}
	for _, w := range workers {
		free[w.ID] = w.Slots
	}
	var held []storage.Occupant
	for _, o := range c.occupants {
		if _, ours := free[o.Worker]; ours {
			free[o.Worker]--
			held = append(held, o)
		}
	}
	if len(held) == 0 || slices.Max(slices.Collect(maps.Values(free))) > 0 {
		return nil
	}
	patience := busyFor
	if ofOneRoutine(held) {
		patience = hungAfter
	}
	if c.store.Now().Sub(held[len(held)-1].Since) < patience {
		return nil
	}
	return held
}

func ofOneRoutine(held []storage.Occupant) bool {
	return !slices.ContainsFunc(held, func(o storage.Occupant) bool { return o.Routine != held[0].Routine })
}

func describeHung(held []storage.Occupant, now time.Time) string {
	whose := "several routines"
	if ofOneRoutine(held) {
		whose = fmt.Sprintf("the routine %q", held[0].Routine)
	}
	return fmt.Sprintf("jobs of %s have filled every slot (%d) for %s, the oldest being %s; "+
		"if they hang, cancel them and set `timeout` or `overlap`, and otherwise add --slots",
		whose, len(held), now.Sub(held[len(held)-1].Since).Round(time.Second), held[0].Job)
}
