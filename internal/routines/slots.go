package routines

import (
	"hash/fnv"
	"time"

	"github.com/remit-run/remit/internal/cron"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// Slots returns the function that gives a routine's first slot after a time, or the zero time.
func Slots(r *jobctx.Routine) (func(after time.Time) time.Time, error) {
	if r.Schedule != "" {
		schedule, err := cron.Parse(r.Schedule, r.Timezone)
		return schedule.Next, err
	}
	return func(after time.Time) time.Time {
		if r.At.Truncate(time.Millisecond).After(after) {
			return r.At.Truncate(time.Millisecond)
		}
		return time.Time{}
	}, nil
}

// Upcoming returns a routine's next slots after a time, in its zone. There may be fewer than count.
func Upcoming(r jobctx.Routine, after time.Time, count int) ([]time.Time, error) {
	next, err := Slots(&r)
	if err != nil {
		return nil, refusal.Invalidf("%v", err)
	}
	zone, err := time.LoadLocation(r.Timezone)
	if err != nil {
		return nil, refusal.Invalidf("%v", err)
	}
	var times []time.Time
	for slot := next(after); !slot.IsZero() && len(times) < count; slot = next(slot) {
		times = append(times, slot.In(zone))
	}
	return times, nil
}

// Jitter returns how long after its slot a routine fires.
// It is the same for a routine on every scheduler and every day.
func Jitter(r *jobctx.Routine) time.Duration {
	span := time.Duration(r.Jitter).Milliseconds()
	if span <= 0 {
		return 0
	}
	h := fnv.New64a()
	_, _ = h.Write([]byte(r.Name)) // a hash takes every write
	return time.Duration(h.Sum64()%uint64(span)) * time.Millisecond
}

// Restart aims a routine at its first slot after now, so that it does not catch up.
func Restart(r *resource.Routine, now time.Time) error {
	next, err := Slots(&r.Routine)
	if err != nil {
		return refusal.Invalidf("routine %q: %v", r.Name, err)
	}
	SetNextSlot(r, next(now))
	if r.Paused != "" {
		SetNextSlot(r, time.Time{})
	}
	return nil
}

// SetNextSlot sets a routine's next slot, and the time at which that fires. The zero time ends its schedule.
func SetNextSlot(r *resource.Routine, slot time.Time) {
	r.NextSlot, r.NextAt = slot.UTC(), slot
	if !slot.IsZero() {
		r.NextAt = slot.Add(Jitter(&r.Routine))
	}
}

// Outage is the least gap in the firing of schedules that means that no scheduler was running.
const Outage = 30 * time.Second

// Overdue reports whether a routine should have fired a while before now, which means that no scheduler is running.
func Overdue(r resource.Routine, now time.Time) bool {
	return !r.NextSlot.IsZero() && now.Sub(r.NextSlot.Add(Jitter(&r.Routine))) > Outage
}
