package storage

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"gorm.io/gorm"

	"github.com/remit-run/remit/internal/quorum"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

type approvalRow struct {
	ID        jobctx.ApprovalID
	Job       jobctx.JobID
	State     jobctx.Decision
	ExpiresAt millis
	Body      []byte
}

func (approvalRow) TableName() string { return "approvals" }

// approval decodes a row. A damaged one stands in the way of no other, and can still be denied or expire.
// It matches no call, so approving it only makes its job ask again.
func (row approvalRow) approval() (a jobctx.Approval) {
	if err := json.Unmarshal(row.Body, &a); err != nil || a.ID != row.ID {
		return jobctx.Approval{
			ID: row.ID, Job: row.Job, State: row.State, ExpiresAt: row.ExpiresAt.time(), Tool: "an unknown tool",
			Reason: "the record of this ask is damaged; approving it runs nothing, and makes the job ask again",
		}
	}
	return a
}

func approvals(query *gorm.DB) ([]jobctx.Approval, error) {
	return findAll(query.Order("id"), "read approvals", approvalRow.approval)
}

// Approvals returns the asks that wait for a person, oldest first.
func (s *Store) Approvals(ctx context.Context) ([]jobctx.Approval, error) {
	return approvals(s.reader(ctx).Where("state = 'pending' AND expires_at > ?", at(s.Now())))
}

// Approval returns the ask whose id is, starts with or ends with id, decided or not.
// With patterns, it looks only among those of the routines that one of them matches.
func (s *Store) Approval(ctx context.Context, id jobctx.ApprovalID, patterns ...string) (jobctx.Approval, error) {
	full, err := s.resolve(ctx, askListing, string(id), patterns)
	if err != nil {
		return jobctx.Approval{}, err
	}
	return oneApproval(s.reader(ctx), jobctx.ApprovalID(full))
}

func oneApproval(db *gorm.DB, id jobctx.ApprovalID) (jobctx.Approval, error) {
	list, err := approvals(db.Where("id = ?", id))
	if len(list) == 0 {
		return jobctx.Approval{}, cmp.Or(err, askListing.notFound(string(id)))
	}
	return list[0], nil
}

func (t tx) saveApproval(a jobctx.Approval) error {
	body, err := json.Marshal(a)
	if err != nil {
		return err
	}
	return t.upsert(&approvalRow{a.ID, a.Job, a.State, at(a.ExpiresAt), body}, []string{"id"}, "state", "body")
}

func (t tx) park(row *jobRow, a jobctx.Approval) error {
	a.ID = jobctx.ApprovalID(newID())
	a.Job = jobctx.JobID(row.ID)
	a.Routine = row.Routine
	a.State = jobctx.Pending
	a.CreatedAt = t.now
	if len(a.Approvers) > 0 {
		requesters, err := t.requesters(a.Job)
		if err != nil {
			return err
		}
		quorum.Open(&a, requesters)
	}
	if err := t.saveApproval(a); err != nil {
		return err
	}
	if err := t.notify(Notice{Kind: jobctx.NoticeAsk, Routine: a.Routine, Job: a.Job, Approval: a.ID}); err != nil {
		return err
	}
	return t.move(row, jobctx.Waiting, jobctx.Event{
		Type: jobctx.ApprovalRequested, ApprovalID: a.ID, Call: a.Call, Tool: a.Tool, Params: a.Params,
		Summary: a.Summary,
		Action:  jobctx.Ask, Layer: a.Layer, Rule: a.Rule, Reason: a.Reason, Subject: a.Subject,
		Detail: strings.Join(a.Changed, "; "),
	})
}

func (t tx) withdraw(job string) error {
	// Concatenating to state keeps the planner on the job's few asks, and off the index of all that are pending.
	asks, err := approvals(t.Where("job = ? AND state || '' = 'pending'", job))
	for i := 0; err == nil && i < len(asks); i++ {
		asks[i].State, asks[i].DecidedAt = jobctx.Withdrawn, t.now
		err = t.saveApproval(asks[i])
	}
	return err
}

// Withdraw takes back the ask that a job waits for, if any, and queues the job. Whoever runs it must not make the call.
func (s *Store) Withdraw(ctx context.Context, id jobctx.JobID) error {
	return s.transactJob(ctx, id, func(t tx, job *jobRow) error {
		if job.State != jobctx.Waiting || job.Awaits != "" {
			return nil
		}
		asks, err := approvals(t.Where("job = ? AND state || '' = 'pending'", id))
		if err != nil || len(asks) == 0 {
			return err
		}
		asks[0].State = jobctx.Withdrawn
		return t.settle(job, &asks[0])
	})
}

// Decide records the answer to an ask and moves its job on. Of two answers the
// second is refused, with an error that names the first.
func (s *Store) Decide(ctx context.Context, id jobctx.ApprovalID, answer jobctx.Answer) (jobctx.Approval, error) {
	a, err := s.Approval(ctx, id)
	if err != nil {
		return a, err
	}
	if answer.Always && answer.Approve && a.GrantKey == "" && a.State == jobctx.Pending {
		return a, refusal.NoStandingGrant(a)
	}
	var late bool
	// The job's lock orders all decisions on the ask.
	err = s.transactJob(ctx, a.Job, func(t tx, job *jobRow) (err error) {
		if err := t.stopIfRevoked(job); err != nil {
			return err
		}
		if a, err = oneApproval(t.DB, a.ID); err != nil {
			return err
		}
		late = a.State != jobctx.Pending || !t.now.Before(a.ExpiresAt)
		if late {
			t.changedNothing()
			return t.expire(job, &a)
		}
		if err := quorum.Count(&a, answer, t.now); err != nil {
			return err
		}
		if a.State == jobctx.Pending { // more people must approve it
			return t.saveApproval(a)
		}
		if answer.Approve && answer.Always {
			if err := t.grant(a); err != nil {
				return err
			}
		}
		return t.settle(job, &a)
	})
	if err == nil && late {
		err = refusal.TooLate(a)
	}
	return a, err
}

func (t tx) expire(job *jobRow, a *jobctx.Approval) error {
	if a.State != jobctx.Pending {
		return nil
	}
	a.State = jobctx.Expired
	return t.settle(job, a)
}

// settle stores a decided ask. A denied step ends the job, but a tool's call goes back to that tool,
// and after an item or a step of finally the others still run.
func (t tx) settle(job *jobRow, a *jobctx.Approval) error {
	a.DecidedAt = t.now
	if err := t.saveApproval(*a); err != nil {
		return err
	}
	decided := jobctx.Event{
		Type: jobctx.ApprovalDecided, ApprovalID: a.ID, Call: a.Call, Tool: a.Tool, Decision: a.State,
		By: a.DecidedBy, Note: a.Note,
	}
	switch {
	case job.Cleanup == cleanupDue:
	case a.State == jobctx.Expired:
		return t.end(job, ending{jobctx.Failed, jobctx.ReasonApprovalExpired, a.Lapse()}, decided)
	case a.State == jobctx.Denied && a.Call == a.Call.Step():
		return t.end(job, ending{jobctx.Failed, jobctx.ReasonApprovalDenied, a.Refusal()}, decided)
	}
	return t.requeue(job, 0, decided)
}

// ExpireAsks fails the jobs whose ask nobody answered in time.
func (s *Store) ExpireAsks(ctx context.Context) error {
	due, err := approvals(s.reader(ctx).Where("state = 'pending' AND expires_at <= ?",
		at(s.Now())).Limit(maxRows * 8))
	return errors.Join(err, transactEach(ctx, s, due, func(t tx, ask jobctx.Approval) error {
		job, err := t.job(ask.Job)
		if err != nil {
			return err
		}
		if ask, err = oneApproval(t.DB, ask.ID); err != nil {
			return err
		}
		return t.expire(job, &ask)
	}))
}
