package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/remit-run/remit/internal/journal"
	"github.com/remit-run/remit/internal/retry"
	"github.com/remit-run/remit/internal/wakeup"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

const (
	// A job keeps its slot through at most maxQuickTries tries, with waits of up to maxQuickWait between them.
	maxQuickTries = 5
	maxQuickWait  = 2 * time.Second
	firstWait     = 500 * time.Millisecond
	// firstPark doubles up to longestPark.
	firstPark   = 2 * time.Second
	longestPark = time.Minute
)

// persist asks for a reply until it has one, a lasting error, or a *Transient that is worth parking the job for.
// It tells of each wait.
func persist(ctx context.Context, model Model, t Transcript, waiting func(error, time.Duration)) (Reply, error) {
	for tries := 1; ; tries++ {
		reply, err := model.Reply(ctx, t)
		transient, passing := errors.AsType[*Transient](err)
		if !passing || ctx.Err() != nil {
			return reply, err
		}
		wait := cmp.Or(transient.After, retry.Delay(firstWait, longestPark, tries))
		if tries == maxQuickTries || wait > maxQuickWait {
			return Reply{}, err
		}
		waiting(err, wait)
		if !wakeup.Sleep(ctx, wait) {
			return Reply{}, context.Cause(ctx)
		}
	}
}

// An outage is how often and how long the job has been parked since the provider last answered.
type outage struct {
	parks  int
	waited time.Duration
}

// park gives up the job's slot until the provider is worth asking again.
// A parked job uses no running time, so the waits are held against its timeout here.
func (l *loop) park(ctx context.Context, cause *Transient) error {
	wait := max(cause.After, retry.Delay(firstPark, longestPark, l.outage.parks+1))
	if deadline := tools.Deadline(ctx); !deadline.IsZero() {
		left := (time.Until(deadline) - l.outage.waited).Truncate(time.Second)
		if left <= 0 || cause.After > left {
			return failf(jobctx.ReasonTimeout,
				"%s was not back within the timeout; `remit retry` carries the conversation on: %w",
				l.outcome.Model, cause)
		}
		wait = min(wait, left)
	}
	_, _, err := journal.Remember(ctx, l.call, outageMemo, func(memo *tools.Memo) (time.Duration, error) {
		memo.Summary = fmt.Sprintf("%s: %v; trying again in %s", l.outcome.Model, cause, wait)
		return wait, nil
	})
	if err != nil {
		return err
	}
	return l.call.Park(wait)
}
