package storage

import (
	"context"
	"encoding/json"
	"time"

	"gorm.io/gorm"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// grantLife is how long a standing grant lasts.
const grantLife = 30 * 24 * time.Hour

type grantRow struct {
	ID, Routine, CallKey string
	ExpiresAt            millis
	Body                 []byte
}

func (grantRow) TableName() string { return "grants" }

func (t tx) grant(a jobctx.Approval) error {
	g := resource.Grant{
		ID: newID(), Routine: a.Routine, Tool: a.Tool, Params: a.Params, Summary: a.Summary, Inputs: a.Inputs,
		Env: a.Env, By: a.DecidedBy, CreatedAt: t.now, ExpiresAt: t.now.Add(grantLife),
	}
	body, err := json.Marshal(g)
	if err != nil {
		return err
	}
	row := grantRow{g.ID, g.Routine, a.GrantKey, at(g.ExpiresAt), body}
	return t.upsert(&row, []string{"routine", "call_key"}, "id", "expires_at", "body")
}

func (t tx) dropGrants(routine string) error {
	return t.Delete(&grantRow{}, "routine = ?", routine).Error
}

// grants returns those in force that a query finds, oldest first.
func (s *Store) grants(query *gorm.DB) ([]resource.Grant, error) {
	return bodies[resource.Grant](query.Where("expires_at > ?", at(s.Now())), "grants")
}

// Grant returns the standing grant of the leased job's routine for a key, or nil.
func (l *Lease) Grant(ctx context.Context, routine, key string) (*resource.Grant, error) {
	var list []resource.Grant
	err := persist(ctx, func() (err error) {
		list, err = l.store.grants(l.store.reader(ctx).Where("routine = ? AND call_key = ?", routine, key))
		return err
	})
	if len(list) == 0 {
		return nil, err
	}
	return &list[0], nil
}

// Grants returns the standing grants in force, oldest first.
func (s *Store) Grants(ctx context.Context) ([]resource.Grant, error) {
	return s.grants(s.reader(ctx))
}

// RemoveGrant removes the grant whose id is, starts with or ends with id.
func (s *Store) RemoveGrant(ctx context.Context, id string) error {
	full, err := s.resolve(ctx, grantListing, id, nil)
	if err != nil {
		return err
	}
	return s.remove(ctx, &grantRow{}, "id = ?", full)
}
