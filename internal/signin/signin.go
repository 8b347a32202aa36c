// Package signin makes the one-time links that sign a browser in to the pages.
package signin

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
)

// Path is the page that a link opens.
const Path = "/login"

// linkLife is short, because a link may end up in a log.
const linkLife = 15 * time.Minute

// A Link signs one browser in, once.
type Link struct {
	URL       string    `json:"url"`
	ExpiresAt time.Time `json:"expires_at"`
}

// NewLink returns a link to the server at a URL, for a session with a name and scopes.
func NewLink(ctx context.Context, st *storage.Store, at, name string, scopes []resource.Scope) (Link, error) {
	pass := resource.Credential{Name: name, Scopes: scopes, ExpiresAt: st.Now().Add(linkLife)}
	code, err := st.IssueCredential(ctx, storage.LinkCredential, &pass)
	if err != nil {
		return Link{}, fmt.Errorf("make a sign-in link: %w", err)
	}
	return Link{URL: strings.TrimRight(at, "/") + Path + "?code=" + code, ExpiresAt: pass.ExpiresAt}, nil
}
