package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	maxTries  = 6
	firstWait = 500 * time.Millisecond
	maxWait   = time.Minute
)

// persist asks for a reply until it has one or a lasting error. It tells of each wait.
func persist(ctx context.Context, model Model, t Transcript, waiting func(error, time.Duration)) (Reply, error) {
	for try := 1; ; try++ {
		reply, err := model.Reply(ctx, t)
		transient, ok := errors.AsType[*Transient](err)
		if !ok || ctx.Err() != nil {
			return reply, err
		}
		if try == maxTries {
			return Reply{}, fmt.Errorf("%d tries failed, the last with: %w", try, err)
		}
		backoff := firstWait << (try - 1)
		wait := min(cmp.Or(transient.After, backoff+rand.N(backoff/4)), maxWait)
		waiting(err, wait)
		select {
		case <-ctx.Done():
			return Reply{}, ctx.Err()
		case <-time.After(wait):
		}
	}
}
