package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/remit-run/remit/internal/retry"
)

const (
	maxTries = 6
	// With its jitter, the first wait is from 500 to 625 ms.
	firstWait = 562500 * time.Microsecond
	jitter    = 1.0 / 9
	maxWait   = time.Minute
)

// A modelBackOff waits as long as the provider last asked for, if it did.
type modelBackOff struct {
	backoff.BackOff
	asked time.Duration
}

func (b *modelBackOff) NextBackOff() time.Duration {
	return min(cmp.Or(b.asked, b.BackOff.NextBackOff()), maxWait)
}

// persist asks for a reply until it has one or a lasting error. It tells of each wait.
func persist(ctx context.Context, model Model, t Transcript, waiting backoff.Notify) (Reply, error) {
	doubling := retry.Doubling(firstWait, maxWait)
	doubling.RandomizationFactor = jitter
	schedule := &modelBackOff{BackOff: doubling}
	tries := 0
	return backoff.Retry(ctx, func() (Reply, error) {
		tries++
		reply, err := model.Reply(ctx, t)
		transient, ok := errors.AsType[*Transient](err)
		switch {
		case !ok || ctx.Err() != nil:
			return reply, backoff.Permanent(err)
		case tries == maxTries:
			return Reply{}, backoff.Permanent(fmt.Errorf("%d tries failed, the last with: %w", tries, err))
		}
		schedule.asked = transient.After
		return Reply{}, err
	}, backoff.WithBackOff(schedule), backoff.WithNotify(waiting), backoff.WithMaxElapsedTime(0))
}
