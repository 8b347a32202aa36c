package scheduler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/wakeup"
	"github.com/remit-run/remit/jobctx"
)

const (
	fireBatch = 1000
	// fireEvery bounds the sleep between passes, so that a new routine, a clock's jump and a
	// machine's waking are seen soon.
	fireEvery = 500 * time.Millisecond
	// A gap between passes that is no outage only makes a slot late, unless it is late by more than
	// stumble and the next one is due too.
	stumble = 2 * time.Second
	// All the time up to tolerance before the first pass counts as an outage.
	tolerance = 250 * time.Millisecond
	// A clock that goes back by correction or more had been wrong, as cron has it.
	correction = 3 * time.Hour

	defaultWindow = 24 * time.Hour
	maxCatchup    = 1000
	// maxMissed is how many missed slots in a row get a record each. More share one.
	maxMissed = 10
)

// A firingLoop fires schedules. A slot is missed if it fell due while no scheduler was awake.
type firingLoop struct {
	*Scheduler
	awake, last time.Time
}

func (l *firingLoop) pass(ctx context.Context) (time.Duration, error) {
	now := l.store.Now()
	if l.last.IsZero() || now.Before(l.last.Add(-correction)) {
		if err := l.rewind(ctx, now); err != nil {
			return 0, err
		}
	}
	if now.Sub(l.last) >= routines.Outage || now.Before(l.awake) {
		l.awake = now.Add(-tolerance)
	}
	due, err := l.store.NextFiring(ctx)
	if err != nil {
		return 0, err
	}
	if due.IsZero() {
		due = now.Add(fireEvery)
	}
	if due.After(now) {
		l.last = now
		return min(wakeup.Next(fireEvery), due.Sub(now)), nil
	}
	receipts, err := l.store.Fire(ctx, fireBatch, l.queue.Reaches, l.plan)
	if err != nil {
		return 0, err
	}
	l.last = now
	l.post(receipts...)
	if len(receipts) == 0 {
		return 20 * time.Millisecond, nil // another scheduler has them
	}
	return 0, nil
}

// rewind re-aims the routines whose next slot was computed by a clock that ran far ahead.
func (l *firingLoop) rewind(ctx context.Context, now time.Time) error {
	stored, err := l.store.Routines(ctx)
	if err != nil {
		return err
	}
	var ahead []string
	for _, r := range stored {
		if r.Schedule == "" || r.NextSlot.Sub(now) < correction {
			continue
		}
		if next, err := routines.Slots(&r.Routine); err == nil && r.NextSlot.Sub(next(now)) >= correction {
			ahead = append(ahead, r.Name)
		}
	}
	if len(ahead) == 0 {
		return nil
	}
	l.log.Warn("the clock has gone back; schedules start again from now, and no slot fires twice",
		"routines", len(ahead))
	return routines.Edit(ctx, l.store, "the scheduler", ahead, func(r *resource.Routine) (string, error) {
		return "", routines.Restart(r, now)
	})
}

// plan turns a due routine's slots up to now into jobs and records.
func (l *firingLoop) plan(r resource.Routine, unreadable error, now time.Time) storage.Firing {
	if errors.Is(unreadable, storage.ErrNewer) && now.Sub(r.NextAt) < routines.Outage {
		return storage.Firing{NextSlot: r.NextSlot, NextAt: r.NextAt} // a newer scheduler may be about to fire it
	}
	next, err := routines.Slots(&r.Routine)
	if err != nil {
		next, unreadable = func(time.Time) time.Time { return time.Time{} }, err
	}
	delay := routines.Jitter(&r.Routine)
	oldest := now.Add(-cmp.Or(time.Duration(r.CatchupWindow), defaultWindow))
	keep := map[jobctx.Catchup]int{"": 1, jobctx.CatchupLast: 1, jobctx.CatchupAll: maxCatchup}[r.Catchup]

	var missed gap
	var late, timely []time.Time
	slot := r.NextSlot
	for ; !slot.IsZero() && !slot.Add(delay).After(now); slot = next(slot) {
		switch due := slot.Add(delay); {
		case unreadable != nil || due.Before(oldest) && due.Before(l.awake):
			missed.add(slot)
		case due.Before(l.awake) || now.Sub(due) > stumble && overtaken(next(slot), now.Add(-delay)):
			late = append(late, slot)
			if len(late) > keep {
				missed.add(late[0])
				late = late[1:]
			}
		default:
			timely = append(timely, slot)
		}
	}
	if len(timely) > 0 && len(late) == 1 && r.Catchup != jobctx.CatchupAll {
		missed.add(late[0]) // the slot that is due now is the last one
		late = nil
	}
	f := storage.Firing{Drafts: missed.records(&r, unreadable)}
	for i, slot := range append(late, timely...) {
		d, err := l.draft(&r, jobctx.BySchedule, Request{Key: slotKey(slot)})
		if err != nil {
			d = skipped(&r, slot, 1, err.Error())
		}
		d.Job.ScheduledAt = new(slot.UTC())
		if i > 0 && i <= len(late) && d.Overlap != jobctx.OverlapAllow {
			// else all but one of them would be skipped or replaced after all
			d.Overlap, d.Alone = jobctx.OverlapQueue, true
		}
		f.Drafts = append(f.Drafts, d)
	}
	routines.SetNextSlot(&r, slot)
	f.NextSlot, f.NextAt = r.NextSlot, r.NextAt
	return f
}

func overtaken(following, now time.Time) bool { return !following.IsZero() && !following.After(now) }

func slotKey(slot time.Time) string { return slot.UTC().Format(time.RFC3339Nano) }

// A gap is slots in a row that do not run.
type gap struct {
	first []time.Time
	last  time.Time
	count int
}

func (g *gap) add(slot time.Time) {
	g.count++
	if g.count <= maxMissed {
		g.first = append(g.first, slot)
	}
	g.last = slot
}

func (g *gap) records(r *resource.Routine, cause error) (drafts []storage.Draft) {
	why := "no scheduler was running"
	if cause != nil {
		why = cause.Error()
	}
	if g.count > maxMissed {
		detail := fmt.Sprintf("%d slots from %s to %s were missed: %s",
			g.count, slotKey(g.first[0]), slotKey(g.last), why)
		d := skipped(r, g.first[0], g.count, detail)
		d.Key += " and on" // if a wrong clock made the gap, its first slot can still run when its time really comes
		return []storage.Draft{d}
	}
	for _, slot := range g.first {
		drafts = append(drafts, skipped(r, slot, 1, fmt.Sprintf("the slot of %s was missed: %s", slotKey(slot), why)))
	}
	return drafts
}

func skipped(r *resource.Routine, slot time.Time, count int, detail string) storage.Draft {
	return storage.Draft{Key: string(jobctx.BySchedule) + " " + slotKey(slot), Job: jobctx.Job{
		Routine: r.Name, Queue: r.Queue, Trigger: jobctx.BySchedule, ScheduledAt: new(slot.UTC()), Approval: r.Approval,
		State: jobctx.Skipped, Reason: jobctx.ReasonMissed, Missed: count, Detail: detail,
	}}
}
