package service

import (
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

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
	credential, err := s.store.Credential(ctx, storage.TokenCredential, token)
	return Caller{credential, ViaToken}, err
}

// SessionHolder returns the caller that a browser's session stands for.
func (s *Service) SessionHolder(ctx context.Context, session string) (Caller, error) {
	credential, err := s.store.Credential(ctx, storage.SessionCredential, session)
	return Caller{credential, ViaPages}, err
}

// Invitation returns what a sign-in link's code would let a browser do, and does not use it up.
func (s *Service) Invitation(ctx context.Context, code string) (resource.Credential, error) {
	return s.store.Credential(ctx, storage.LinkCredential, code)
}

// SignIn uses up a link's code, and returns a session and when it expires.
func (s *Service) SignIn(ctx context.Context, code string) (session string, expires time.Time, _ error) {
	session, credential, err := s.store.SignIn(ctx, code)
	return session, credential.ExpiresAt, err
}

// SignOut ends a session.
func (s *Service) SignOut(ctx context.Context, session string) error {
	return s.store.SignOut(ctx, session)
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
			return resource.Token{}, invalid("%v", err)
		}
		if !c.ExpiresAt.IsZero() && !c.ExpiresAt.After(s.Now()) {
			return resource.Token{}, invalid("expires_at has passed; give a later time, or none")
		}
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
			return link, invalid("%v", err)
		}
		if address, err = s.serverAddress(ctx, address); err != nil {
			return link, err
		}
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
		return "", invalid("no server has listened on this data yet; start `remit serve`, or give --url")
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return "", invalid("--url %q does not start with http:// or https:// and a host", address)
	}
	return strings.TrimRight(address, "/"), nil
}

// SignOutAll ends every browser's session, and voids every unused link.
func (s *Service) SignOutAll(ctx context.Context, by Caller) error {
	return s.change(ctx, request{by, SignOutAll, ""}, s.store.SignOutAll)
}
