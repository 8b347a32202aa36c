package storage

import (
	"context"
	"encoding/json"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// grantLife is how long a standing grant lasts.
const grantLife = 30 * 24 * time.Hour

func (t tx) grant(a jobctx.Approval) error {
	g := resource.Grant{
		ID: newID(), Routine: a.Routine, Tool: a.Tool, Params: a.Params, Summary: a.Summary, Inputs: a.Inputs, Env: a.Env,
		By: a.DecidedBy, CreatedAt: t.now, ExpiresAt: t.now.Add(grantLife),
	}
	body, err := json.Marshal(g)
	if err != nil {
		return err
	}
	return t.sql("INSERT INTO grants VALUES (?, ?, ?, ?, ?) ON CONFLICT (routine, call_key) "+
		"DO UPDATE SET id = excluded.id, expires_at = excluded.expires_at, body = excluded.body",
		g.ID, g.Routine, a.GrantKey, int64(at(g.ExpiresAt)), body).exec()
}

func (t tx) dropGrants(routine string) error {
	return t.Exec("DELETE FROM grants WHERE routine = ?", routine).Error
}

// Grant returns the standing grant of the leased job's routine for a key, or nil.
func (l *Lease) Grant(ctx context.Context, routine, key string) (*resource.Grant, error) {
	var list []resource.Grant
	err := persist(ctx, func() (err error) {
		query := l.store.read.WithContext(ctx).Where("routine = ? AND call_key = ? AND expires_at > ?", routine, key, at(l.store.Now()))
		list, err = bodies[resource.Grant](query, "grants")
		return err
	})
	if len(list) == 0 {
		return nil, err
	}
	return &list[0], nil
}

// Grants returns the standing grants in force, oldest first.
func (s *Store) Grants(ctx context.Context) ([]resource.Grant, error) {
	return bodies[resource.Grant](s.read.WithContext(ctx).Where("expires_at > ?", at(s.Now())), "grants")
}

// RemoveGrant removes the grant whose id is, starts with or ends with id.
func (s *Store) RemoveGrant(ctx context.Context, id string) error {
	full, err := s.resolve(ctx, grantListing, id)
	if err != nil {
		return err
	}
	return s.transact(ctx, func(t tx) error { return t.Exec("DELETE FROM grants WHERE id = ?", full).Error })
}
