package client

import (
	"context"

	"github.com/remit-run/remit/jobctx"
)

// Approvals returns the asks that wait for a person, oldest first.
func (c *Client) Approvals(ctx context.Context) ([]jobctx.Approval, error) {
	return all[jobctx.Approval](ctx, c, get("approvals"))
}

// Approval returns the ask whose id is, starts with or ends with id, decided or not.
func (c *Client) Approval(ctx context.Context, id jobctx.ApprovalID) (jobctx.Approval, error) {
	return call[jobctx.Approval](ctx, c, get("approvals", string(id)))
}

// Decide answers an ask. It is recorded under the caller's name, whatever the answer's By says.
// If somebody else was first, the error says who.
func (c *Client) Decide(ctx context.Context, id jobctx.ApprovalID, answer jobctx.Answer) (jobctx.Approval, error) {
	verb := "deny"
	if answer.Approve {
		verb = "approve"
	}
	return call[jobctx.Approval](ctx, c, post("approvals", string(id), verb).sending(struct {
		Note   string `json:"note,omitempty"`
		Always bool   `json:"always,omitempty"`
	}{answer.Note, answer.Always && answer.Approve}))
}

// Grants returns the standing grants in force, oldest first.
func (c *Client) Grants(ctx context.Context) ([]Grant, error) {
	return all[Grant](ctx, c, get("grants"))
}

// RemoveGrant removes the standing grant whose id is, starts with or ends with id.
func (c *Client) RemoveGrant(ctx context.Context, id string) error {
	return c.send(ctx, del("grants", id))
}
