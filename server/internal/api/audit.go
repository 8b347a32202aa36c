package api

import (
	"cmp"
	"context"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/server/internal/cursor"
	"github.com/remit-run/remit/server/internal/service"
)

type auditRequest struct {
	Paging
	By      string    `query:"by" doc:"A caller, such as: token ci. The name alone does too."`
	Action  string    `query:"action" doc:"The name of a command."`
	Routine string    `query:"routine"`
	Since   time.Time `query:"since"`
	Refused bool      `query:"refused" doc:"Only what was refused."`
	Before  string    `query:"before" doc:"Only entries that are older than the one with this id."`
}

func (a *API) auditRoutes() {
	const of cursor.Listing = "list-audit"
	handle(a, service.ReadAudit, string(of), "GET /audit", "List changes and refusals, newest first",
		func(ctx context.Context, by service.Caller, in *auditRequest) (Page[resource.AuditEntry], error) {
			before, err := of.Key(in.Cursor)
			if err != nil {
				return Page[resource.AuditEntry]{}, err
			}
			entries, err := a.service.Audit(ctx, by, resource.AuditFilter{
				By: in.By, Action: in.Action, Routine: in.Routine, Since: in.Since, Refused: in.Refused,
				Before: cmp.Or(before, in.Before), Limit: in.Limit + 1,
			})
			return cut(of, entries, in.Limit, func(e resource.AuditEntry) string { return e.ID }), err
		})
}
