package api

import (
	"context"
	"net/http"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/server/internal/reply"
)

type tokenBody struct {
	Name      string           `json:"name"`
	Scopes    []resource.Scope `json:"scopes" doc:"Any of read, write, approve and admin."`
	ExpiresAt time.Time        `json:"expires_at,omitzero"`
}

type tokenRequest struct{ Body tokenBody }

type newToken struct {
	resource.Credential
	Token string `json:"token" doc:"It is shown this once."`
}

func (a *API) tokenRoutes() {
	st := a.desk.Store
	listing(a, route{id: "list-tokens", pattern: "GET /tokens", scope: resource.ScopeAdmin, summary: "List the tokens"},
		func(ctx context.Context) ([]resource.Credential, error) {
			return st.Credentials(ctx, storage.TokenCredential)
		}, func(p resource.Credential) string { return p.Name })
	handle(a, route{id: "create-token", pattern: "POST /tokens", scope: resource.ScopeAdmin, summary: "Make a token"},
		func(ctx context.Context, _ routines.Caller, in *tokenRequest) (*answer[newToken], error) {
			pass := resource.Credential{Name: in.Body.Name, Scopes: in.Body.Scopes, ExpiresAt: in.Body.ExpiresAt}
			if err := pass.Validate(); err != nil {
				return nil, reply.Refuse(http.StatusUnprocessableEntity, "%v", err)
			}
			if !pass.ExpiresAt.IsZero() && !pass.ExpiresAt.After(st.Now()) {
				return nil, reply.Refuse(http.StatusUnprocessableEntity, "expires_at has passed; give a later time, or none")
			}
			token, err := st.IssueCredential(ctx, storage.TokenCredential, &pass)
			return ok(newToken{pass, token}, err)
		})
	handle(a, route{id: "revoke-token", pattern: "DELETE /tokens/{name}", scope: resource.ScopeAdmin, summary: "Revoke a token"},
		func(ctx context.Context, _ routines.Caller, in *named) (*nothing, error) {
			return nil, st.RevokeToken(ctx, in.Name)
		})
}
