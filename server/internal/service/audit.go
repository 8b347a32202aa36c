package service

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// Audit returns entries of the audit record, newest first. A limited caller gets those of its own routines.
func (s *Service) Audit(ctx context.Context, by Caller, f resource.AuditFilter) ([]resource.AuditEntry, error) {
	return perform(ctx, s, request{by, ReadAudit, ""}, func(ctx context.Context) ([]resource.AuditEntry, error) {
		return s.store.AuditEntries(ctx, f, by.Routines)
	})
}

// strangerGap is the least time between two entries for failures of one kind.
const strangerGap = 10 * time.Minute

// strangers counts the requests that came with a bad credential. Anyone can make those, so they share entries.
type strangers struct {
	mu    sync.Mutex
	tally map[Via]strangerTally
}

type strangerTally struct {
	recorded time.Time
	since    int
}

// recordStranger notes a credential that was refused. It writes one entry in every ten minutes at most.
func (s *Service) recordStranger(ctx context.Context, via Via, why error) {
	s.strangers.mu.Lock()
	tally := s.strangers.tally[via]
	due := time.Since(tally.recorded) >= strangerGap
	if due {
		s.strangers.tally[via] = strangerTally{recorded: time.Now()}
	} else {
		s.strangers.tally[via] = strangerTally{tally.recorded, tally.since + 1}
	}
	s.strangers.mu.Unlock()
	if tally.since > 0 {
		why = fmt.Errorf("%w (and %d more like it since the last such entry)", why, tally.since)
	}
	if due {
		s.recordRefusal(ctx, resource.AuditEntry{By: "a stranger", Action: "sign in", Target: string(via)}, why)
	}
}

// addPeople says who asked for a job, and who cancelled or retried it.
func (s *Service) addPeople(ctx context.Context, status *resource.JobStatus) (err error) {
	if status.TriggeredBy, err = s.store.Requester(ctx, status.ID); err != nil {
		return err
	}
	entries, err := s.store.JobAudit(ctx, status.ID)
	for _, e := range entries {
		switch e.Action {
		case Cancel.Action:
			status.CancelledBy = e.By
		case Retry.Action:
			status.RetriedBy = e.By
		}
	}
	if err != nil || status.Reason != jobctx.ReasonRevoked {
		return err
	}
	filter := resource.AuditFilter{Action: Revoke.Action, Routine: status.Routine, Since: status.CreatedAt}
	entries, err = s.store.AuditEntries(ctx, filter, nil)
	for _, e := range entries { // the oldest counts
		if e.Allowed {
			status.CancelledBy = e.By
		}
	}
	return err
}
