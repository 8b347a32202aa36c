// Package audit carries an operation's entry for the audit record to the transaction that makes its change,
// so that the two are committed together. It travels in the context, because every layer in between has one.
package audit

import (
	"context"

	"github.com/remit-run/remit/internal/resource"
)

// A Pending entry has yet to be written. It belongs to one operation, and is not for concurrent use.
type Pending struct {
	resource.AuditEntry
	// Written is set by storage once the entry is committed. Later transactions of the operation add none.
	Written bool
}

type key struct{}

// With returns a context whose first change is recorded as an entry.
func With(ctx context.Context, entry resource.AuditEntry) context.Context {
	return context.WithValue(ctx, key{}, &Pending{AuditEntry: entry})
}

// Without returns a context for work that is no part of the operation's change.
func Without(ctx context.Context) context.Context {
	if From(ctx) == nil {
		return ctx
	}
	return context.WithValue(ctx, key{}, (*Pending)(nil))
}

// From returns the entry that a context carries, or nil.
func From(ctx context.Context) *Pending {
	pending, _ := ctx.Value(key{}).(*Pending)
	return pending
}
