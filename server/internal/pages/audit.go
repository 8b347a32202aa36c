package pages

import (
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/server/internal/cursor"
	"github.com/remit-run/remit/server/internal/reply"
)

type auditPage struct {
	Entries []resource.AuditEntry
	Filter  resource.AuditFilter
	// Since is the day that the filter starts at, as it was typed. More is the query of the next page.
	Since, More string
}

const auditListing cursor.Listing = "audit"

func (s *Pages) audit(v *visit) error {
	query, err := reply.Query(v.r)
	if err != nil {
		return err
	}
	page := auditPage{Since: query.Get("since"), Filter: resource.AuditFilter{
		By: query.Get("by"), Action: query.Get("action"), Routine: query.Get("routine"),
		Refused: query.Has("refused"), Limit: pageSize + 1,
	}}
	if page.Filter.Before, err = auditListing.Key(query.Get("cursor")); err != nil {
		return err
	}
	if page.Filter.Since, err = v.day(query, "since"); err != nil {
		return err
	}
	if page.Entries, err = s.service.Audit(v.ctx, v.Caller, page.Filter); err != nil {
		return err
	}
	if len(page.Entries) > pageSize {
		query.Set("cursor", auditListing.After(page.Entries[pageSize-1].ID))
		page.Entries, page.More = page.Entries[:pageSize], "?"+query.Encode()
	}
	return show(s, v, "audit", frame[auditPage]{Title: "Audit", Tab: "/audit", Data: page})
}
