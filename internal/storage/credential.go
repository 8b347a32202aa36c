package storage

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"
	"gorm.io/gorm/clause"

	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
)

// A CredentialKind says how a credential is presented. One kind never stands in for another.
type CredentialKind string

// The kinds of credential.
const (
	TokenCredential   CredentialKind = "token"   // a bearer token for the API
	LinkCredential    CredentialKind = "link"    // a sign-in link, good for one session
	SessionCredential CredentialKind = "session" // a browser's cookie
)

// sessionLife is how long a browser stays signed in.
const sessionLife = 30 * 24 * time.Hour

type credentialRow struct {
	Digest       string
	Kind         CredentialKind
	Name, Scopes string
	CreatedAt    millis `gorm:"autoCreateTime:false"`
	ExpiresAt    millis
	Routines     string
}

func (credentialRow) TableName() string { return "passes" }

func (row credentialRow) credential() resource.Credential {
	p := resource.Credential{
		Name: row.Name, Scopes: []resource.Scope{}, CreatedAt: row.CreatedAt.time(), ExpiresAt: row.ExpiresAt.time(),
	}
	p.Routines = slices.Collect(strings.FieldsSeq(row.Routines))
	for scope := range strings.FieldsSeq(row.Scopes) {
		p.Scopes = append(p.Scopes, resource.Scope(scope))
	}
	return p
}

const inForce = "(expires_at = 0 OR expires_at > ?)"

// credentialDigest needs no salt or stretching, because every secret has 256 random bits.
func credentialDigest(secret string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(secret)))
}

// IssueCredential stores a credential and returns its secret, which cannot be read again.
// It sets the credential's CreatedAt.
func (s *Store) IssueCredential(
	ctx context.Context, kind CredentialKind, p *resource.Credential,
) (secret string, err error) {
	if err := p.Validate(); err != nil {
		return "", err
	}
	err = s.transact(ctx, func(t tx) (err error) {
		secret, err = t.issue(kind, p)
		return err
	})
	return secret, err
}

// issue stores a credential under a new secret, and clears away those that have expired.
func (t tx) issue(kind CredentialKind, p *resource.Credential) (string, error) {
	if err := t.Delete(&credentialRow{}, "NOT "+inForce, at(t.now)).Error; err != nil {
		return "", err
	}
	p.CreatedAt, p.Scopes = t.now, distinct.Sorted(p.Scopes)
	var scopes string
	for _, scope := range p.Scopes {
		scopes += string(scope) + " "
	}
	secret := "remit_" + strings.ToLower(rand.Text()+rand.Text())
	row := credentialRow{
		credentialDigest(secret), kind, p.Name, scopes, at(t.now), at(p.ExpiresAt), strings.Join(p.Routines, " "),
	}
	taken := refusal.Conflictf(
		"there is already a token %q; choose another name, or run `remit token revoke` first", p.Name)
	if err := requireRow(t.createIfAbsent(&row), taken); err != nil {
		return "", err
	}
	return secret, nil
}

// Credential returns the credential that a secret opens.
// One that is unknown, revoked or expired is refusal.ErrNotFound.
func (s *Store) Credential(ctx context.Context, kind CredentialKind, secret string) (resource.Credential, error) {
	var rows []credentialRow
	err := s.credentialsInForce(ctx, kind).Find(&rows, "digest = ?", credentialDigest(secret)).Error
	return oneCredential(kind, rows, err)
}

func (s *Store) credentialsInForce(ctx context.Context, kind CredentialKind) *gorm.DB {
	return s.reader(ctx).Where("kind = ? AND "+inForce, kind, at(s.Now()))
}

func oneCredential(kind CredentialKind, rows []credentialRow, err error) (resource.Credential, error) {
	if err != nil {
		return resource.Credential{}, fmt.Errorf("read %s: %w", kind, err)
	}
	if len(rows) == 0 {
		return resource.Credential{}, refusal.NotFoundf("the %s is unknown, revoked or expired", kind)
	}
	return rows[0].credential(), nil
}

// Credentials lists the credentials of a kind that are in force, by name.
func (s *Store) Credentials(ctx context.Context, kind CredentialKind) ([]resource.Credential, error) {
	query := s.credentialsInForce(ctx, kind).Order("name, created_at")
	return findAll(query, "list "+string(kind)+"s", credentialRow.credential)
}

// RevokeToken removes a token by name.
func (s *Store) RevokeToken(ctx context.Context, name string) error {
	return s.transact(ctx, func(t tx) error {
		return requireRow(t.Delete(&credentialRow{}, "kind = ? AND name = ?", TokenCredential, storable(name)),
			refusal.NotFoundf("there is no token %q; `remit token list` lists them", name))
	})
}

// SignIn uses up a link, and returns a session with its name and scopes.
// Of two who bring one link, the second gets refusal.ErrNotFound.
func (s *Store) SignIn(ctx context.Context, link string) (secret string, session resource.Credential, err error) {
	if _, err := s.Credential(ctx, LinkCredential, link); err != nil { // a stranger's guess takes no write lock
		return "", resource.Credential{}, err
	}
	err = s.transact(ctx, func(t tx) error {
		var rows []credentialRow
		err := t.Clauses(clause.Returning{}).Delete(&rows, "digest = ?", credentialDigest(link)).Error
		if session, err = oneCredential(LinkCredential, rows, err); err != nil {
			return err
		}
		session.ExpiresAt = t.now.Add(sessionLife)
		secret, err = t.issue(SessionCredential, &session)
		return err
	})
	return secret, session, err
}

// SignOut ends the session that a secret opens.
func (s *Store) SignOut(ctx context.Context, secret string) error {
	return s.remove(ctx, &credentialRow{}, "kind = ? AND digest = ?", SessionCredential, credentialDigest(secret))
}

// SignOutAll ends every session, and voids every unused link.
func (s *Store) SignOutAll(ctx context.Context) error {
	return s.remove(ctx, &credentialRow{}, "kind <> ?", TokenCredential)
}
