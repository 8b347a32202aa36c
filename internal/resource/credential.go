package resource

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"
)

// A Scope is something that a caller of the server may do.
type Scope string

// The scopes. Only ScopeAdmin includes others.
const (
	ScopeRead    Scope = "read"
	ScopeWrite   Scope = "write"
	ScopeApprove Scope = "approve"
	ScopeAdmin   Scope = "admin"
)

const (
	maxPatterns     = 100
	maxPatternBytes = 200
)

var routinePattern = regexp.MustCompile(`^[\pL\pM\pN_.*-]+$`)

var credentialName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.@ -]*$`)

// A Credential is what a secret lets its bearer do. The zero value allows nothing.
type Credential struct {
	Name   string  `json:"name"`
	Scopes []Scope `json:"scopes"`
	// Routines are patterns of the only routines that it sees and touches. None means all.
	Routines  []string  `json:"routines,omitzero"`
	CreatedAt time.Time `json:"created_at"`
	// ExpiresAt is zero for a credential that lasts until it is revoked.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// Allows reports whether the credential has a scope, or admin.
func (c Credential) Allows(scope Scope) bool {
	return slices.Contains(c.Scopes, ScopeAdmin) || scope != "" && slices.Contains(c.Scopes, scope)
}

// Sees reports whether the credential reaches a routine.
func (c Credential) Sees(routine string) bool {
	return len(c.Routines) == 0 || slices.ContainsFunc(c.Routines, func(pattern string) bool {
		matched, _ := path.Match(pattern, routine) // Validate admits no other sign than *
		return matched
	})
}

// Validate reports a name or a scope that a new credential cannot have.
func (c Credential) Validate() error {
	if !credentialName.MatchString(c.Name) || utf8.RuneCountInString(c.Name) > 100 {
		return fmt.Errorf("%.80q cannot be the name: use up to 100 letters, digits, spaces and _ . @ -", c.Name)
	}
	if len(c.Scopes) == 0 {
		return fmt.Errorf("%s would grant nothing: give it a scope of read, write, approve or admin", c.Name)
	}
	if len(c.Routines) > maxPatterns {
		return fmt.Errorf("%s has more than %d patterns of routines: use * for a common start", c.Name, maxPatterns)
	}
	for _, pattern := range c.Routines {
		if !routinePattern.MatchString(pattern) || len(pattern) > maxPatternBytes {
			return fmt.Errorf("%.80q is no pattern of routines: use a name, with * for any text, such as team-a.*",
				pattern)
		}
	}
	for _, scope := range c.Scopes {
		if !slices.Contains([]Scope{ScopeRead, ScopeWrite, ScopeApprove, ScopeAdmin}, scope) {
			return fmt.Errorf("unknown scope %.40q; the choices are read, write, approve and admin", scope)
		}
	}
	return nil
}

// A Secret describes a stored secret, without its value.
type Secret struct {
	Name      string    `json:"name"`
	UpdatedAt time.Time `json:"updated_at"`
	// Hosts are the only ones that a bound secret is sent to.
	Hosts []string `json:"hosts,omitzero"`
	// SSH is set for a key that commands use through an agent.
	SSH bool `json:"ssh,omitzero"`
}

// A Token is a new credential for the API, with its secret.
type Token struct {
	Credential
	Token string `json:"token" doc:"It is shown this once."`
}

// A SignInLink signs one browser in to the pages, once.
type SignInLink struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}
