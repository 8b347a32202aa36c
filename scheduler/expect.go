package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/remit-run/remit/internal/wakeup"
)

const expectEvery = time.Second

// checkExpectations tells people of the routines that have not succeeded, or finished, as soon as they expect.
func (s *Scheduler) checkExpectations(ctx context.Context) (time.Duration, error) {
	return wakeup.Next(expectEvery), errors.Join(s.store.NoteOverdue(ctx), s.store.NoteLate(ctx))
}
