package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

// maxBackfill is the most slots in one backfill, which is one transaction.
const maxBackfill = 10_000

// A Backfill says what became of the slots in some days.
type Backfill = resource.Backfill

// Backfill queues a job for each past slot of a routine's schedule from one day to another, oldest first.
// The days are written as 2006-01-02, count in the routine's zone, and are both included.
// A slot that has succeeded or is under way is left alone.
func (s *Scheduler) Backfill(ctx context.Context, name, from, to string, req Request) (Backfill, error) {
	for {
		r, err := s.store.Routine(ctx, name)
		if err != nil {
			return Backfill{}, err
		}
		if done, err := s.backfill(ctx, &r, from, to, req); !errors.Is(err, storage.ErrStale) {
			return done, err
		}
	}
}

func (s *Scheduler) backfill(
	ctx context.Context, r *resource.Routine, from, to string, req Request,
) (done Backfill, _ error) {
	if r.Paused == resource.Removed || r.Paused == resource.Revoked {
		return done, routines.Stopped(r)
	}
	slots, err := pastSlots(r, from, to, s.store.Now())
	if err != nil {
		return done, err
	}
	earlier, err := s.store.SlotHistory(ctx, r.Name, slots[0], slots[len(slots)-1])
	if err != nil {
		return done, err
	}
	var drafts []storage.Draft
	for _, slot := range slots {
		past := earlier[slot.UnixMilli()]
		if past.Covered {
			done.LeftAlone++
			continue
		}
		// Two backfills at once count the same earlier jobs, and so make one job.
		req.Key = fmt.Sprintf("%d %d", slot.UnixMilli(), past.Jobs)
		d, err := s.draft(r, jobctx.ByBackfill, req)
		if err != nil {
			return done, err
		}
		d.Job.ScheduledAt = new(slot.UTC())
		d.Overlap = routines.InTurn(cmp.Or(r.Overlap, jobctx.OverlapQueue))
		d.Alone = d.Overlap != ""
		drafts = append(drafts, d)
	}
	done.Jobs, err = s.submit(ctx, drafts...)
	return done, err
}

// pastSlots returns at least one slot. Those that the schedule has yet to fire are left to it.
func pastSlots(r *resource.Routine, from, to string, now time.Time) (slots []time.Time, _ error) {
	if r.Schedule == "" {
		return nil, refusal.Invalidf("the routine %q has no schedule, and so no slots; trigger it instead", r.Name)
	}
	next, err := routines.Slots(&r.Routine)
	if err != nil {
		return nil, err
	}
	zone, err := time.LoadLocation(r.Timezone)
	if err != nil {
		return nil, err
	}
	for _, day := range []string{from, to} {
		if _, err := time.Parse(time.DateOnly, day); err != nil {
			return nil, refusal.Invalidf("%.40q is not a day: write one such as %s", day, now.Format(time.DateOnly))
		}
	}
	if to < from {
		return nil, refusal.Invalidf("%s is after %s: swap them", from, to)
	}
	// Days are compared as text, because a clock change can skip midnight.
	first, _ := time.ParseInLocation(time.DateOnly, from, zone)
	for slot := next(first.Add(-clockChange)); !slot.IsZero() && !slot.After(now); slot = next(slot) {
		day := slot.In(zone).Format(time.DateOnly)
		if day > to || !r.NextSlot.IsZero() && !slot.Before(r.NextSlot) {
			break
		}
		if day >= from {
			slots = append(slots, slot)
		}
		if len(slots) > maxBackfill {
			return nil, refusal.Invalidf("those days have more than %d slots; backfill fewer at a time", maxBackfill)
		}
	}
	if slots == nil {
		return nil, refusal.Invalidf("the schedule %q has no past slot from %s to %s in %s; choose other days",
			r.Schedule, from, to, zone)
	}
	return slots, nil
}

// clockChange is more than any zone's clock moves by in a night.
const clockChange = 3 * time.Hour
