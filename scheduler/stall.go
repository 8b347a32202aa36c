package scheduler

import (
	"context"
	"fmt"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/review"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

const (
	stallEvery = 5 * time.Second
	// A stall must last for stallPatience before people are told, so that a worker's restart troubles nobody.
	stallPatience = 15 * time.Second
	// stallRenewal is how often the database is told that a stall goes on.
	stallRenewal = 5 * time.Minute
)

// A stallWatcher tells people, in the log and by a notice, of jobs that cannot start.
type stallWatcher struct {
	*Scheduler
	seen map[stallKey]stallState
}

type stallKey struct {
	routine string
	cause   resource.StallCause
}

type stallState struct{ since, noted time.Time }

func (w *stallWatcher) pass(ctx context.Context) (time.Duration, error) {
	stalls, err := review.Stalls(ctx, w.store)
	if err != nil {
		return stallEvery, err
	}
	now := w.store.Now()
	still := map[stallKey]stallState{}
	for _, stall := range stalls {
		key := stallKey{stall.Routine, stall.Cause}
		if _, done := still[key]; done {
			continue // the routine waits in two subqueues
		}
		state, known := w.seen[key]
		if !known {
			state.since = now
		}
		if now.Sub(state.since) >= stallPatience && now.Sub(state.noted) >= stallRenewal {
			if err := w.announce(ctx, stall, state.noted.IsZero()); err != nil {
				return stallEvery, err
			}
			state.noted = now
		}
		still[key] = state
	}
	w.seen = still
	return stallEvery, nil
}

func (w *stallWatcher) announce(ctx context.Context, stall resource.Stall, first bool) error {
	if first {
		w.log.Warn("jobs cannot start",
			"routine", stall.Routine, "jobs", stall.Count, "oldest", stall.Job, "why", stall.Detail)
	}
	return w.store.NoteStall(ctx, string(stall.Cause), storage.Notice{
		Kind:    jobctx.NoticeStalled,
		Routine: stall.Routine,
		Job:     stall.Job,
		Detail:  fmt.Sprintf("its queued jobs (%d) cannot start: %s", stall.Count, stall.Detail),
	})
}
