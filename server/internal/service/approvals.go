package service

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/remit-run/remit/internal/audit"
	"github.com/remit-run/remit/internal/quorum"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// maxNote is the most bytes in the note of an answer.
const maxNote = 4000

// Approvals returns the asks that wait for a person, oldest first.
func (s *Service) Approvals(ctx context.Context, by Caller) ([]jobctx.Approval, error) {
	return perform(ctx, s, request{by, ReadApprovals, ""}, func(ctx context.Context) ([]jobctx.Approval, error) {
		asks, err := s.store.Approvals(ctx)
		return visible(by, asks, askRoutine), err
	})
}

func askRoutine(ask jobctx.Approval) string { return ask.Routine }

// Approval returns the ask whose id is, starts with or ends with id, decided or not.
func (s *Service) Approval(ctx context.Context, by Caller, id jobctx.ApprovalID) (jobctx.Approval, error) {
	req := request{by, ReadApprovals, string(id)}
	return s.onAsk(ctx, req, func(_ context.Context, ask jobctx.Approval) (jobctx.Approval, error) { return ask, nil })
}

// Decide answers an ask in the caller's name. A standing grant needs admin.
func (s *Service) Decide(
	ctx context.Context, by Caller, id jobctx.ApprovalID, answer jobctx.Answer,
) (jobctx.Approval, error) {
	req := request{by, Deny, string(id)}
	if answer.Approve {
		req.op = Approve
	}
	return s.onAsk(ctx, req, func(ctx context.Context, ask jobctx.Approval) (jobctx.Approval, error) {
		if len(ask.Approvers) > 0 && by.Via == ViaCommandLine {
			return jobctx.Approval{}, quorum.ErrUnnamed
		}
		if answer.Always && !by.Allows(admin) {
			return jobctx.Approval{}, by.lacks(admin, "a standing grant")
		}
		if len(answer.Note) > maxNote || !utf8.ValidString(answer.Note) || strings.ContainsRune(answer.Note, 0) {
			return jobctx.Approval{}, refusal.Invalidf("a note is text of at most %d bytes", maxNote)
		}
		answer.By, audit.From(ctx).Detail = by.Author(), answer.Note
		if answer.Always {
			audit.From(ctx).Detail = strings.TrimSuffix("with a standing grant: "+answer.Note, ": ")
		}
		return s.scheduler.Decide(ctx, ask.ID, answer)
	})
}

// Grants returns the standing grants in force, oldest first.
func (s *Service) Grants(ctx context.Context, by Caller) ([]resource.Grant, error) {
	return perform(ctx, s, request{by, ReadGrants, ""}, func(ctx context.Context) ([]resource.Grant, error) {
		grants, err := s.store.Grants(ctx)
		return visible(by, grants, func(g resource.Grant) string { return g.Routine }), err
	})
}

// RemoveGrant removes the standing grant whose id is, starts with or ends with id.
func (s *Service) RemoveGrant(ctx context.Context, by Caller, id string) error {
	return s.change(ctx, request{by, RemoveGrant, id}, func(ctx context.Context) error {
		grant, err := s.store.GrantWithin(ctx, id, by.Routines)
		if err != nil {
			return err
		}
		concerns(ctx, grant.ID, grant.Routine, "")
		return s.store.RemoveGrant(ctx, grant.ID)
	})
}

// ExpireAsks fails the jobs whose ask has run out. With no server or worker running, nothing else would.
func (s *Service) ExpireAsks(ctx context.Context) {
	if err := s.store.ExpireAsks(ctx); err != nil {
		s.Log.Warn("cannot expire asks", "error", err)
	}
}
