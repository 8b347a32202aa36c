package api

import (
	"context"
	"time"

	"github.com/remit-run/remit/internal/binding"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/server/internal/service"
)

type tokenBody struct {
	Name      string           `json:"name"`
	Scopes    []resource.Scope `json:"scopes" doc:"Any of read, write, approve and admin."`
	Routines  []string         `json:"routines,omitzero" doc:"Patterns of the only routines that it reaches."`
	ExpiresAt time.Time        `json:"expires_at,omitzero"`
}

type linkBody struct {
	Name     string           `json:"name"`
	Scopes   []resource.Scope `json:"scopes" doc:"What the session may do besides read."`
	Routines []string         `json:"routines,omitzero" doc:"Patterns of the only routines that it reaches."`

	URL string `json:"url,omitzero" doc:"The server's address. The default is that of the last one started."`
}

type secretRequest struct {
	Name string `path:"name"`
	Body struct {
		Value []byte `json:"value" doc:"In base64."`
		binding.Binding
	}
}

type rotationBody struct {
	Key []byte `json:"key" doc:"In base64."`
}

type rotated struct {
	ReplacedFile bool `json:"replaced_file"`
}

func (a *API) installationRoutes() {
	s := a.service
	listing(a, service.ReadWorkers, "list-workers", "GET /workers", "List the workers",
		s.Workers, func(w resource.Worker) string { return string(w.ID) })
	handleList(a, service.Diagnose, "diagnose", "GET /diagnosis", "Say whether storage and the key work",
		func(ctx context.Context, by service.Caller, _ *nothing) ([]resource.Finding, error) {
			return s.Diagnose(ctx, by)
		})

	listing(a, service.ReadTokens, "list-tokens", "GET /tokens", "List the tokens",
		s.Tokens, func(c resource.Credential) string { return c.Name })
	handle(a, service.CreateToken, "create-token", "POST /tokens", "Make a token",
		byBody(func(ctx context.Context, by service.Caller, in tokenBody) (resource.Token, error) {
			return s.CreateToken(ctx, by, resource.Credential{
				Name: in.Name, Scopes: in.Scopes, Routines: in.Routines, ExpiresAt: in.ExpiresAt,
			})
		}))
	handleRaw(a, service.RevokeToken, "revoke-token", "DELETE /tokens/{name}", "Revoke a token",
		removing(s.RevokeToken))
	handle(a, service.Login, "create-link", "POST /sessions", "Make a link that signs one browser in",
		byBody(func(ctx context.Context, by service.Caller, in linkBody) (resource.SignInLink, error) {
			return s.SignInLink(ctx, by, in.URL, resource.Credential{
				Name: in.Name, Scopes: in.Scopes, Routines: in.Routines,
			})
		}))
	handleRaw(a, service.SignOutAll, "end-sessions", "DELETE /sessions", "Sign every browser out",
		func(ctx context.Context, by service.Caller, _ *nothing) (*nothing, error) {
			return nil, s.SignOutAll(ctx, by)
		})

	listing(a, service.ReadSecrets, "list-secrets", "GET /secrets", "List the secrets' names",
		s.Secrets, func(secret resource.Secret) string { return secret.Name })
	handle(a, service.SetSecret, "set-secret", "PUT /secrets/{name}", "Store a secret, which cannot be read back",
		func(ctx context.Context, by service.Caller, in *secretRequest) (resource.Secret, error) {
			return s.SetSecret(ctx, by,
				binding.Secret{Name: in.Name, Value: string(in.Body.Value), Binding: in.Body.Binding})
		})
	handleRaw(a, service.DeleteSecret, "delete-secret", "DELETE /secrets/{name}", "Remove a secret",
		removing(s.DeleteSecret))
	handle(a, service.RotateKey, "rotate-key", "POST /secrets/rotate", "Change the key; only in process",
		byBody(func(ctx context.Context, by service.Caller, in rotationBody) (out rotated, err error) {
			out.ReplacedFile, err = s.RotateKey(ctx, by, string(in.Key))
			return out, err
		}))
}
