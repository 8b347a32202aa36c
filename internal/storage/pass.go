package storage

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/remit-run/remit/internal/refusal"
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

// A PassKind says how a pass is presented. One kind never stands in for another.
type PassKind string

// The kinds of pass.
const (
	TokenPass   PassKind = "token"   // a bearer token for the API
	LinkPass    PassKind = "link"    // a sign-in link, good for one session
	SessionPass PassKind = "session" // a browser's cookie
)

// sessionLife is how long a browser stays signed in.
const sessionLife = 30 * 24 * time.Hour

var passName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.@ -]*$`)

// A Pass is what a secret lets its bearer do. The zero value allows nothing.
type Pass struct {
	Name      string    `json:"name"`
	Scopes    []Scope   `json:"scopes"`
	CreatedAt time.Time `json:"created_at"`
	// ExpiresAt is zero for a pass that lasts until it is revoked.
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// Allows reports whether the pass has a scope, or admin.
func (p Pass) Allows(scope Scope) bool {
	return slices.Contains(p.Scopes, ScopeAdmin) || scope != "" && slices.Contains(p.Scopes, scope)
}

// Validate reports a name or a scope that a new pass cannot have.
func (p Pass) Validate() error {
	if !passName.MatchString(p.Name) || utf8.RuneCountInString(p.Name) > 100 {
		return fmt.Errorf("%.80q cannot be the name: use up to 100 letters, digits, spaces and _ . @ -", p.Name)
	}
	if len(p.Scopes) == 0 {
		return fmt.Errorf("%s would grant nothing: give it a scope of read, write, approve or admin", p.Name)
	}
	for _, scope := range p.Scopes {
		if !slices.Contains([]Scope{ScopeRead, ScopeWrite, ScopeApprove, ScopeAdmin}, scope) {
			return fmt.Errorf("unknown scope %.40q; the choices are read, write, approve and admin", scope)
		}
	}
	return nil
}

type passRow struct {
	Name, Scopes         string
	CreatedAt, ExpiresAt millis
}

func (row passRow) pass() Pass {
	p := Pass{Name: row.Name, Scopes: []Scope{}, CreatedAt: row.CreatedAt.time(), ExpiresAt: row.ExpiresAt.time()}
	for scope := range strings.FieldsSeq(row.Scopes) {
		p.Scopes = append(p.Scopes, Scope(scope))
	}
	return p
}

const (
	passColumns = "name, scopes, created_at, expires_at"
	passInForce = "(expires_at = 0 OR expires_at > ?)"
)

// passDigest needs no salt or stretching, because every secret has 256 random bits.
func passDigest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// IssuePass stores a pass and returns its secret, which cannot be read again. It sets the pass's CreatedAt.
func (s *Store) IssuePass(ctx context.Context, kind PassKind, p *Pass) (secret string, err error) {
	if err := p.Validate(); err != nil {
		return "", err
	}
	err = s.transact(ctx, func(t tx) (err error) {
		secret, err = t.issue(kind, p)
		return err
	})
	return secret, err
}

// issue stores a pass under a new secret, and clears away those that have expired.
func (t tx) issue(kind PassKind, p *Pass) (string, error) {
	if err := t.Exec("DELETE FROM passes WHERE NOT "+passInForce, at(t.now)).Error; err != nil {
		return "", err
	}
	p.CreatedAt, p.Scopes = t.now, slices.Compact(slices.Sorted(slices.Values(p.Scopes)))
	var scopes string
	for _, scope := range p.Scopes {
		scopes += string(scope) + " "
	}
	secret := "remit_" + strings.ToLower(rand.Text()+rand.Text())
	result := t.Exec("INSERT INTO passes VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
		passDigest(secret), kind, p.Name, scopes, at(t.now), at(p.ExpiresAt))
	if result.Error == nil && result.RowsAffected == 0 {
		return "", refusal.Conflict(fmt.Sprintf("there is already a token %q; choose another name, or run `remit token revoke` first", p.Name))
	}
	return secret, result.Error
}

// Pass returns the pass that a secret opens. One that is unknown, revoked or expired is refusal.ErrNotFound.
func (s *Store) Pass(ctx context.Context, kind PassKind, secret string) (Pass, error) {
	var rows []passRow
	err := s.read.WithContext(ctx).Raw("SELECT "+passColumns+" FROM passes WHERE digest = ? AND kind = ? AND "+passInForce,
		passDigest(secret), kind, at(s.Now())).Scan(&rows).Error
	return onePass(kind, rows, err)
}

func onePass(kind PassKind, rows []passRow, err error) (Pass, error) {
	if err != nil {
		return Pass{}, fmt.Errorf("read %s: %w", kind, err)
	}
	if len(rows) == 0 {
		return Pass{}, refusal.NotFound(fmt.Sprintf("the %s is unknown, revoked or expired", kind))
	}
	return rows[0].pass(), nil
}

// Passes lists the passes of a kind that are in force, by name.
func (s *Store) Passes(ctx context.Context, kind PassKind) ([]Pass, error) {
	var rows []passRow
	err := s.read.WithContext(ctx).Raw("SELECT "+passColumns+" FROM passes WHERE kind = ? AND "+passInForce+" ORDER BY name, created_at",
		kind, at(s.Now())).Scan(&rows).Error
	if err != nil {
		return nil, fmt.Errorf("list %ss: %w", kind, err)
	}
	list := make([]Pass, len(rows))
	for i, row := range rows {
		list[i] = row.pass()
	}
	return list, nil
}

// RevokeToken removes a token by name.
func (s *Store) RevokeToken(ctx context.Context, name string) error {
	return s.transact(ctx, func(t tx) error {
		result := t.Exec("DELETE FROM passes WHERE kind = ? AND name = ?", TokenPass, storable(name))
		if result.Error == nil && result.RowsAffected == 0 {
			return refusal.NotFound(fmt.Sprintf("there is no token %q; `remit token list` lists them", name))
		}
		return result.Error
	})
}

// SignIn uses up a link, and returns a session with its name and scopes. Of two who bring one link, the second gets refusal.ErrNotFound.
func (s *Store) SignIn(ctx context.Context, link string) (secret string, session Pass, err error) {
	if _, err := s.Pass(ctx, LinkPass, link); err != nil { // a stranger's guess takes no write lock
		return "", Pass{}, err
	}
	err = s.transact(ctx, func(t tx) error {
		var rows []passRow
		err := t.Raw("DELETE FROM passes WHERE digest = ? RETURNING "+passColumns, passDigest(link)).Scan(&rows).Error
		if session, err = onePass(LinkPass, rows, err); err != nil {
			return err
		}
		session.ExpiresAt = t.now.Add(sessionLife)
		secret, err = t.issue(SessionPass, &session)
		return err
	})
	return secret, session, err
}

// SignOut ends the session that a secret opens.
func (s *Store) SignOut(ctx context.Context, secret string) error {
	return s.transact(ctx, func(t tx) error {
		return t.Exec("DELETE FROM passes WHERE kind = ? AND digest = ?", SessionPass, passDigest(secret)).Error
	})
}

// SignOutAll ends every session, and voids every unused link.
func (s *Store) SignOutAll(ctx context.Context) error {
	return s.transact(ctx, func(t tx) error { return t.Exec("DELETE FROM passes WHERE kind <> ?", TokenPass).Error })
}
