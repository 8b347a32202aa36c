package service

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// maxNote is the most bytes in the note of an answer.
const maxNote = 4000

// Approvals returns the asks that wait for a person, oldest first.
func (s *Service) Approvals(ctx context.Context, by Caller) ([]jobctx.Approval, error) {
	return perform(ctx, s, request{by, ReadApprovals, ""}, s.store.Approvals)
}

// Approval returns the ask whose id is, starts with or ends with id, decided or not.
func (s *Service) Approval(ctx context.Context, by Caller, id jobctx.ApprovalID) (jobctx.Approval, error) {
	return perform(ctx, s, request{by, ReadApprovals, string(id)}, func(ctx context.Context) (jobctx.Approval, error) {
		return s.store.Approval(ctx, id)
	})
}

// Decide answers an ask in the caller's name. A standing grant needs admin.
func (s *Service) Decide(
	ctx context.Context, by Caller, id jobctx.ApprovalID, answer jobctx.Answer,
) (jobctx.Approval, error) {
	req := request{by, Deny, string(id)}
	if answer.Approve {
		req.op = Approve
	}
	return perform(ctx, s, req, func(ctx context.Context) (jobctx.Approval, error) {
		if answer.Always && !by.Allows(admin) {
			return jobctx.Approval{}, by.lacks(admin, "a standing grant")
		}
		if len(answer.Note) > maxNote || !utf8.ValidString(answer.Note) || strings.ContainsRune(answer.Note, 0) {
			return jobctx.Approval{}, invalid("a note is text of at most %d bytes", maxNote)
		}
		answer.By = by.Author()
		return s.scheduler.Decide(ctx, id, answer)
	})
}

// Grants returns the standing grants in force, oldest first.
func (s *Service) Grants(ctx context.Context, by Caller) ([]resource.Grant, error) {
	return perform(ctx, s, request{by, ReadGrants, ""}, s.store.Grants)
}

// RemoveGrant removes the standing grant whose id is, starts with or ends with id.
func (s *Service) RemoveGrant(ctx context.Context, by Caller, id string) error {
	return s.change(ctx, request{by, RemoveGrant, id}, func(ctx context.Context) error {
		return s.store.RemoveGrant(ctx, id)
	})
}

// ExpireAsks fails the jobs whose ask has run out. With no server or worker running, nothing else would.
func (s *Service) ExpireAsks(ctx context.Context) {
	if err := s.store.ExpireAsks(ctx); err != nil {
		s.Log.Warn("cannot expire asks", "error", err)
	}
}
