package api

import (
	"cmp"
	"context"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/service"
)

type oneAsk struct {
	ID jobctx.ApprovalID `path:"id"`
}

type approveBody struct {
	Note   string `json:"note,omitempty"`
	Always bool   `json:"always,omitempty" doc:"Also make a standing grant, which needs admin."`
}

type approveRequest struct {
	ID   jobctx.ApprovalID `path:"id"`
	Body *approveBody
}

type denyBody struct {
	Note string `json:"note,omitempty" doc:"A model whose call is denied reads it."`
}

type denyRequest struct {
	ID   jobctx.ApprovalID `path:"id"`
	Body *denyBody
}

type oneGrant struct {
	ID string `path:"id"`
}

func (a *API) approvalRoutes() {
	s := a.service
	listing(a, service.ReadApprovals, "list-approvals", "GET /approvals", "List the asks that wait, oldest first",
		s.Approvals, func(ask jobctx.Approval) string { return string(ask.ID) })
	handle(a, service.ReadApprovals, "get-approval", "GET /approvals/{id}", "Show an ask, with its outcome",
		func(ctx context.Context, by service.Caller, in *oneAsk) (jobctx.Approval, error) {
			return s.Approval(ctx, by, in.ID)
		})
	handle(a, service.Approve, "approve", "POST /approvals/{id}/approve", "Let the one call run",
		func(ctx context.Context, by service.Caller, in *approveRequest) (jobctx.Approval, error) {
			body := cmp.Or(in.Body, &approveBody{})
			return s.Decide(ctx, by, in.ID, jobctx.Answer{Approve: true, Always: body.Always, Note: body.Note})
		})
	handle(a, service.Deny, "deny", "POST /approvals/{id}/deny", "Refuse the call",
		func(ctx context.Context, by service.Caller, in *denyRequest) (jobctx.Approval, error) {
			return s.Decide(ctx, by, in.ID, jobctx.Answer{Note: cmp.Or(in.Body, &denyBody{}).Note})
		})
	listing(a, service.ReadGrants, "list-grants", "GET /grants", "List the standing grants",
		s.Grants, func(g resource.Grant) string { return g.ID })
	handleRaw(a, service.RemoveGrant, "remove-grant", "DELETE /grants/{id}", "Remove a standing grant",
		func(ctx context.Context, by service.Caller, in *oneGrant) (*nothing, error) {
			return nil, s.RemoveGrant(ctx, by, in.ID)
		})
}
