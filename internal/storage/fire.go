package storage

import (
	"context"
	"time"

	"github.com/remit-run/remit/internal/resource"
)

// A Firing is what a due routine's schedule makes of the present time.
type Firing struct {
	Drafts []Draft
	// NextSlot and NextAt are as in Routine. Zero ends the schedule.
	NextSlot, NextAt time.Time
}

// NextFiring returns when a routine is next due, or the zero time.
func (s *Store) NextFiring(ctx context.Context) (time.Time, error) {
	next, err := raw[millis](s.reader(ctx), "SELECT COALESCE(MIN(next_at), 0) FROM routines WHERE next_at > 0")
	return next.time(), err
}

// Fire takes up to limit due routines, and stores the jobs that plan gives for
// each together with its next time, so that no slot is fired twice or passed
// over. A routine that cannot be read here comes with the error.
func (s *Store) Fire(
	ctx context.Context, limit int, carrier Carrier, plan func(resource.Routine, error, time.Time) Firing,
) (receipts []Receipt, err error) {
	masker, err := s.masker(ctx)
	if err != nil {
		return nil, err
	}
	err = s.transact(ctx, func(t tx) error {
		const due = "SELECT * FROM routines WHERE next_at > 0 AND next_at <= ? ORDER BY next_at LIMIT ?"
		rows, err := raw[[]routineRow](t.DB, due+s.dialect.skip, at(t.now), limit)
		if err != nil {
			return err
		}
		var drafts []Draft
		alike := map[[2]millis][]string{}
		for i := range rows {
			r, unreadable := s.revealed(&rows[i])
			f := plan(r, unreadable, t.now)
			next := [2]millis{at(f.NextSlot), at(f.NextAt)}
			drafts, alike[next] = append(drafts, f.Drafts...), append(alike[next], r.Name)
		}
		for next, names := range alike {
			const update = "UPDATE routines SET next_slot = ?, next_at = ? WHERE name"
			if err := t.execIn(update, names, int64(next[0]), int64(next[1])); err != nil {
				return err
			}
		}
		sub, err := s.prepare(masker, drafts, carrier)
		if err == nil {
			err = t.submit([]*submission{sub})
			receipts = sub.receipts
		}
		return err
	})
	if err != nil {
		return nil, wrap("fire schedules", err)
	}
	return receipts, nil
}
