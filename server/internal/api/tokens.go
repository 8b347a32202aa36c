package api

import (
	"context"
	"net/http"
	"time"

	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/server/internal/reply"
	"github.com/remit-run/remit/store"
)

type tokenBody struct {
	Name      string        `json:"name"`
	Scopes    []store.Scope `json:"scopes" doc:"Any of read, write, approve and admin."`
	ExpiresAt time.Time     `json:"expires_at,omitzero"`
}

type tokenRequest struct{ Body tokenBody }

type newToken struct {
	store.Pass
	Token string `json:"token" doc:"It is shown this once."`
}

func (a *API) tokenRoutes() {
	st := a.desk.Store()
	listing(a, route{id: "list-tokens", pattern: "GET /tokens", scope: store.ScopeAdmin, summary: "List the tokens"},
		func(ctx context.Context) ([]store.Pass, error) { return st.Passes(ctx, store.TokenPass) }, func(p store.Pass) string { return p.Name })
	handle(a, route{id: "create-token", pattern: "POST /tokens", scope: store.ScopeAdmin, summary: "Make a token"},
		func(ctx context.Context, _ scheduler.Caller, in *tokenRequest) (*answer[newToken], error) {
			pass := store.Pass{Name: in.Body.Name, Scopes: in.Body.Scopes, ExpiresAt: in.Body.ExpiresAt}
			if err := pass.Validate(); err != nil {
				return nil, reply.Refuse(http.StatusUnprocessableEntity, "%v", err)
			}
			if !pass.ExpiresAt.IsZero() && !pass.ExpiresAt.After(st.Now()) {
				return nil, reply.Refuse(http.StatusUnprocessableEntity, "expires_at has passed; give a later time, or none")
			}
			token, err := st.IssuePass(ctx, store.TokenPass, &pass)
			return ok(newToken{pass, token}, err)
		})
	handle(a, route{id: "revoke-token", pattern: "DELETE /tokens/{name}", scope: store.ScopeAdmin, summary: "Revoke a token"},
		func(ctx context.Context, _ scheduler.Caller, in *named) (*nothing, error) {
			return nil, st.RevokeToken(ctx, in.Name)
		})
}
