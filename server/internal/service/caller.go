package service

import (
	"fmt"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
)

// ErrNotSaved is wrapped by the error for overrides that were refused.
var ErrNotSaved = refusal.Forbiddenf("the overrides were not saved")

// A Via is a way in which a caller reaches the service.
type Via string

// The ways.
const (
	ViaCommandLine Via = "local"
	ViaToken       Via = "token"
	ViaPages       Via = "web"
	ViaSlack       Via = "slack"
	ViaWebhook     Via = "webhook"
)

// A Caller is who asks for an operation. The zero value may do nothing.
type Caller struct {
	resource.Credential
	Via Via
}

// Local returns the user of a command line that has opened the database, and so could do anything to it.
func Local(name string) Caller {
	return Caller{resource.Credential{Name: name, Scopes: []resource.Scope{admin}}, ViaCommandLine}
}

// SlackMember returns a Slack user. A guest may trigger routines.
// One who is trusted, being the owner or on the allow-list, may also answer asks and save overrides.
func SlackMember(id string, trusted, guest bool) Caller {
	c := Caller{resource.Credential{Name: id}, ViaSlack}
	if trusted || guest {
		c.Scopes = []resource.Scope{read, write}
	}
	if trusted {
		c.Scopes = append(c.Scopes, approve)
	}
	return c
}

// Author returns the caller as the record names them, such as "token ci".
func (c Caller) Author() string {
	if c.Via == ViaCommandLine {
		return c.Name
	}
	return string(c.Via) + " " + c.Name
}

func (c Caller) limited() bool { return len(c.Routines) > 0 }

func (c Caller) mayPersist() bool { return c.Allows(admin) || c.Via == ViaSlack && c.Allows(approve) }

func (c Caller) notSaved() error {
	why := "that needs the scope admin"
	if c.Via == ViaSlack {
		why = "only the channel's owner and those on its allow-list may save them"
	}
	return fmt.Errorf("%w: %s; whoever may trigger can give verbose or a narrowing override with a trigger, "+
		"for that job alone", ErrNotSaved, why)
}

func (c Caller) lacks(scope resource.Scope, what string) error {
	if c.Via == ViaSlack {
		return refusal.Forbiddenf("you are not on Remit's allow-list, so nothing was done; "+
			"its owner can add %s under slack.allow", c.Name)
	}
	return refusal.Forbiddenf("%s needs the scope %s, which %q does not have", what, scope, c.Name)
}
