package api

import (
	"cmp"
	"context"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/jobctx"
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
	d := a.desk
	listing(a, route{id: "list-approvals", pattern: "GET /approvals", scope: resource.ScopeRead, summary: "List the asks that wait, oldest first"},
		d.Store.Approvals, func(ask jobctx.Approval) string { return string(ask.ID) })
	handle(a, route{id: "get-approval", pattern: "GET /approvals/{id}", scope: resource.ScopeRead, summary: "Show an ask, with its outcome"},
		func(ctx context.Context, _ routines.Caller, in *oneAsk) (*answer[jobctx.Approval], error) {
			return ok(d.Store.Approval(ctx, in.ID))
		})
	handle(a, route{id: "approve", pattern: "POST /approvals/{id}/approve", scope: resource.ScopeApprove, summary: "Let the one call run"},
		func(ctx context.Context, by routines.Caller, in *approveRequest) (*answer[jobctx.Approval], error) {
			body := cmp.Or(in.Body, &approveBody{})
			return ok(d.Answer(ctx, by, in.ID, jobctx.Answer{Approve: true, Always: body.Always, Note: body.Note}))
		})
	handle(a, route{id: "deny", pattern: "POST /approvals/{id}/deny", scope: resource.ScopeApprove, summary: "Refuse the call"},
		func(ctx context.Context, by routines.Caller, in *denyRequest) (*answer[jobctx.Approval], error) {
			return ok(d.Answer(ctx, by, in.ID, jobctx.Answer{Note: cmp.Or(in.Body, &denyBody{}).Note}))
		})
	listing(a, route{id: "list-grants", pattern: "GET /grants", scope: resource.ScopeAdmin, summary: "List the standing grants"},
		d.Store.Grants, func(g resource.Grant) string { return g.ID })
	handle(a, route{id: "remove-grant", pattern: "DELETE /grants/{id}", scope: resource.ScopeAdmin, summary: "Remove a standing grant"},
		func(ctx context.Context, _ routines.Caller, in *oneGrant) (*nothing, error) {
			return nil, d.Store.RemoveGrant(ctx, in.ID)
		})
}
