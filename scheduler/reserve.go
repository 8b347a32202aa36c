package scheduler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

// reservePoll is how often Reserve looks whether another foreground worker has gone.
const reservePoll = 200 * time.Millisecond

// Reserve leaves an unfinished job to one foreground worker, until that worker is gone.
// It returns a job that has ended as it is.
func (s *Scheduler) Reserve(ctx context.Context, id jobctx.JobID, worker jobctx.WorkerID) (jobctx.Job, error) {
	// A worker that was killed seems to have its job until its lease runs out.
	deadline := time.Now().Add(storage.LeaseTime + time.Second)
	for logged := false; ; logged = true {
		job, err := s.store.Job(ctx, id)
		if err != nil || job.State.Ended() {
			return job, err
		}
		if newer, _ := s.store.NeedsNewer(ctx, job.ID); newer { // after an error, reserving it fails too
			return job, fmt.Errorf("job %s has keys that this Remit does not know: %w", job.ID, storage.ErrNewer)
		}
		err = s.store.Hold(ctx, job.ID, worker)
		if !errors.Is(err, storage.ErrHeld) || time.Now().After(deadline) {
			return job, err
		}
		if !logged {
			s.log.Warn("waiting up to " + storage.LeaseTime.String() +
				" to see whether the command that had this job is gone")
		}
		time.Sleep(reservePoll)
	}
}

// Withdraw takes back the ask that an attached job waits for, if any, because its caller no longer wants the call.
func (s *Scheduler) Withdraw(ctx context.Context, id jobctx.JobID) error {
	return s.store.Withdraw(ctx, id)
}
