package client

import (
	"context"
	"encoding/base64"
	"time"
)

// Workers returns the live workers, and those that have lately fallen silent.
func (c *Client) Workers(ctx context.Context) ([]Worker, error) {
	return all[Worker](ctx, c, get("workers"))
}

// Diagnose says whether the server's storage works, and whether its key opens the stored secrets.
func (c *Client) Diagnose(ctx context.Context) ([]Finding, error) {
	return items[Finding](ctx, c, get("diagnosis"))
}

// Tokens lists the tokens by name.
func (c *Client) Tokens(ctx context.Context) ([]Credential, error) {
	return all[Credential](ctx, c, get("tokens"))
}

// A credentialBody is what a caller may say of a new credential.
type credentialBody struct {
	Name      string    `json:"name"`
	Scopes    []Scope   `json:"scopes"`
	Routines  []string  `json:"routines,omitzero"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
	URL       string    `json:"url,omitzero"`
}

// CreateToken makes a token. Its secret cannot be read again.
func (c *Client) CreateToken(ctx context.Context, want Credential) (Token, error) {
	body := credentialBody{Name: want.Name, Scopes: want.Scopes, Routines: want.Routines, ExpiresAt: want.ExpiresAt}
	return call[Token](ctx, c, post("tokens").sending(body))
}

// RevokeToken removes a token by name.
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	return c.send(ctx, del("tokens", name))
}

// SignInLink returns a link that gives one browser a session with a credential's name, routines and scopes, and read.
// The link starts with address. No address means that of the server that started last.
func (c *Client) SignInLink(ctx context.Context, address string, want Credential) (SignInLink, error) {
	body := credentialBody{Name: want.Name, Scopes: want.Scopes, Routines: want.Routines, URL: address}
	return call[SignInLink](ctx, c, post("sessions").sending(body))
}

// SignOutAll ends every browser's session, and voids every unused link.
func (c *Client) SignOutAll(ctx context.Context) error { return c.send(ctx, del("sessions")) }

// Secrets lists the stored secrets by name. Their values cannot be read.
func (c *Client) Secrets(ctx context.Context) ([]Secret, error) {
	return all[Secret](ctx, c, get("secrets"))
}

// SetSecret stores a secret, encrypted.
func (c *Client) SetSecret(ctx context.Context, name, value string) (Secret, error) {
	return c.SetBoundSecret(ctx, name, value, Binding{})
}

// SetBoundSecret stores a secret that commands can use at some hosts, and cannot read.
func (c *Client) SetBoundSecret(ctx context.Context, name, value string, to Binding) (Secret, error) {
	body := struct {
		Value string `json:"value"`
		Binding
	}{base64.StdEncoding.EncodeToString([]byte(value)), to}
	return call[Secret](ctx, c, put("secrets", name).sending(body))
}

// DeleteSecret removes a secret.
func (c *Client) DeleteSecret(ctx context.Context, name string) error {
	return c.send(ctx, del("secrets", name))
}

// RotateKey seals everything under a new key, and reports whether that replaced the data folder's key file.
// It works only in process, with every server and worker stopped.
func (c *Client) RotateKey(ctx context.Context, key string) (replacedFile bool, _ error) {
	body := map[string]string{"key": base64.StdEncoding.EncodeToString([]byte(key))}
	answer, err := call[struct {
		ReplacedFile bool `json:"replaced_file"`
	}](ctx, c, post("secrets", "rotate").sending(body))
	return answer.ReplacedFile, err
}

// Audit returns entries of the audit record, newest first.
func (c *Client) Audit(ctx context.Context, f AuditFilter) ([]AuditEntry, error) {
	r := get("audit").with("by", f.By).with("action", f.Action).with("routine", f.Routine).with("before", f.Before)
	if !f.Since.IsZero() {
		r = r.with("since", f.Since.UTC().Format(time.RFC3339Nano))
	}
	return upTo[AuditEntry](ctx, c, r.flag("refused", f.Refused), f.Limit)
}
