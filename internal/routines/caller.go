package routines

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

// ErrNotSaved is wrapped by the error for a caller who may not persist an override.
var ErrNotSaved = errors.New("the overrides were not saved")

// A Caller is who asks for a change, and by which way. The zero value may persist nothing.
type Caller struct {
	// Name goes in the record of changes.
	Name string
	// Local is set for the command line, whose user can write the database anyway.
	Local bool
	// Pass is the token or session of an API or web caller.
	Pass resource.Credential
	// Sender is set for a message on an outside channel, such as Slack.
	Sender *Sender
}

// A Sender is an account on an outside channel, with the accounts that the channel trusts.
type Sender struct {
	ID      string
	Owner   string
	Allowed []string
}

// Trusted reports whether the sender is the channel's owner or on its allow-list.
func (s *Sender) Trusted() bool {
	return s.ID != "" && (s.ID == s.Owner || slices.Contains(s.Allowed, s.ID))
}

// MayPersist is the one rule for who may store an override. A sender is judged by its channel alone.
func (c Caller) MayPersist() error {
	switch {
	case c.Sender != nil && !c.Sender.Trusted():
		return notSaved("only the channel's owner and those on its allow-list may save them")
	case c.Sender != nil, c.Local, c.Pass.Allows(resource.ScopeAdmin):
		return nil
	}
	return notSaved("that needs the scope admin")
}

func notSaved(why string) error {
	return fmt.Errorf("%w: %s; whoever may trigger can give verbose or a narrowing override with a trigger, for that job alone", ErrNotSaved, why)
}

// Persist stores overrides for a caller who may persist them. For any other it stores nothing, and returns ErrNotSaved.
func Persist(ctx context.Context, st *storage.Store, by Caller, name string, settings Settings, reset bool) (jobctx.Overrides, error) {
	if err := by.MayPersist(); err != nil {
		return jobctx.Overrides{}, err
	}
	return set(ctx, st, name, by.Name, settings, reset)
}
