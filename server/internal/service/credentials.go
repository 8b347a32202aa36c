package service

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/audit"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
)

const (
	// SignInPath is the page that a sign-in link opens.
	SignInPath = "/login"
	// linkLife is short, because a link may end up in a log.
	linkLife = 15 * time.Minute
)

// TokenHolder returns the caller that a token stands for. One that is unknown, revoked or expired is not found.
func (s *Service) TokenHolder(ctx context.Context, token string) (Caller, error) {
	return s.holder(ctx, storage.TokenCredential, ViaToken, token)
}

// SessionHolder returns the caller that a browser's session stands for.
func (s *Service) SessionHolder(ctx context.Context, session string) (Caller, error) {
	return s.holder(ctx, storage.SessionCredential, ViaPages, session)
}

// holder identifies the caller of a request, and counts the request towards its rate.
func (s *Service) holder(ctx context.Context, kind storage.CredentialKind, via Via, secret string) (Caller, error) {
	credential, err := s.store.Credential(ctx, kind, secret)
	if errors.Is(err, refusal.ErrNotFound) {
		s.recordStranger(ctx, via, err)
	}
	if err != nil {
		return Caller{}, err
	}
	by := Caller{credential, via}
	return by, s.Admit(by)
}

// Invitation returns what a sign-in link's code would let a browser do, and does not use it up.
func (s *Service) Invitation(ctx context.Context, code string) (resource.Credential, error) {
	return s.store.Credential(ctx, storage.LinkCredential, code)
}

// SignIn uses up a link's code, and returns a session and when it expires.
func (s *Service) SignIn(ctx context.Context, code string) (session string, expires time.Time, _ error) {
	invited, err := s.Invitation(ctx, code)
	if errors.Is(err, refusal.ErrNotFound) {
		s.recordStranger(ctx, ViaPages, err)
	}
	if err != nil {
		return "", time.Time{}, err
	}
	session, credential, err := s.store.SignIn(ownSession(ctx, Caller{invited, ViaPages}, "sign in"), code)
	return session, credential.ExpiresAt, err
}

// SignOut ends a session.
func (s *Service) SignOut(ctx context.Context, by Caller, session string) error {
	return s.store.SignOut(ownSession(ctx, by, "sign out"), session)
}

// ownSession records the start or the end of a session, which its secret alone authorises.
func ownSession(ctx context.Context, by Caller, action string) context.Context {
	return audit.With(ctx, resource.AuditEntry{By: by.Author(), Action: action, Target: by.Name, Allowed: true})
}

// describeCredential says in the audit record what a new credential may do.
func describeCredential(ctx context.Context, c resource.Credential) {
	audit.From(ctx).Detail = fmt.Sprintf("scopes %v", c.Scopes)
	if len(c.Routines) > 0 {
		audit.From(ctx).Detail += fmt.Sprintf(", routines %v", c.Routines)
	}
}

// Tokens lists the tokens by name.
func (s *Service) Tokens(ctx context.Context, by Caller) ([]resource.Credential, error) {
	return perform(ctx, s, request{by, ReadTokens, ""}, func(ctx context.Context) ([]resource.Credential, error) {
		return s.store.Credentials(ctx, storage.TokenCredential)
	})
}

// CreateToken stores a credential, and returns it with its secret.
func (s *Service) CreateToken(ctx context.Context, by Caller, c resource.Credential) (resource.Token, error) {
	return perform(ctx, s, request{by, CreateToken, c.Name}, func(ctx context.Context) (resource.Token, error) {
		if err := c.Validate(); err != nil {
			return resource.Token{}, refusal.Invalidf("%v", err)
		}
		if !c.ExpiresAt.IsZero() && !c.ExpiresAt.After(s.Now()) {
			return resource.Token{}, refusal.Invalidf("expires_at has passed; give a later time, or none")
		}
		describeCredential(ctx, c)
		secret, err := s.store.IssueCredential(ctx, storage.TokenCredential, &c)
		return resource.Token{Credential: c, Token: secret}, err
	})
}

// RevokeToken removes a token by name.
func (s *Service) RevokeToken(ctx context.Context, by Caller, name string) error {
	return s.change(ctx, request{by, RevokeToken, name}, func(ctx context.Context) error {
		return s.store.RevokeToken(ctx, name)
	})
}

// SignInLink returns a link to the server at an address, for a session with a credential's name and scopes.
// No address means that of the server that started last.
func (s *Service) SignInLink(
	ctx context.Context, by Caller, address string, c resource.Credential,
) (resource.SignInLink, error) {
	return perform(ctx, s, request{by, Login, c.Name}, func(ctx context.Context) (link resource.SignInLink, err error) {
		c.Scopes, c.ExpiresAt = append(slices.Clip(c.Scopes), read), s.Now().Add(linkLife)
		if err := c.Validate(); err != nil {
			return link, refusal.Invalidf("%v", err)
		}
		if address, err = s.serverAddress(ctx, address); err != nil {
			return link, err
		}
		describeCredential(ctx, c)
		code, err := s.store.IssueCredential(ctx, storage.LinkCredential, &c)
		return resource.SignInLink{URL: address + SignInPath + "?code=" + code, ExpiresAt: c.ExpiresAt}, err
	})
}

func (s *Service) serverAddress(ctx context.Context, address string) (_ string, err error) {
	if address == "" {
		if address, err = s.store.Address(ctx); err != nil {
			return "", err
		}
	}
	if address == "" {
		return "", refusal.Invalidf("no server has listened on this data yet; start `remit serve`, or give --url")
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return "", refusal.Invalidf("--url %q does not start with http:// or https:// and a host", address)
	}
	return strings.TrimRight(address, "/"), nil
}

// SignOutAll ends every browser's session, and voids every unused link.
func (s *Service) SignOutAll(ctx context.Context, by Caller) error {
	return s.change(ctx, request{by, SignOutAll, ""}, s.store.SignOutAll)
}
