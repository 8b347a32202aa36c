// Package desk holds what the API, the pages and Slack share: the checks of a caller's
// authority, overrides for one job, and the wording of what they show.
package desk

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/server/internal/reply"
)

// A Desk takes outside callers' requests to a scheduler.
type Desk struct {
	*scheduler.Scheduler
	Store *storage.Store
	Log   *slog.Logger
}

// Bearer returns the pass of a request's token.
func (d Desk) Bearer(w http.ResponseWriter, r *http.Request) (resource.Credential, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	why := "this needs a token, as `Authorization: Bearer TOKEN`"
	if strings.EqualFold(scheme, "Bearer") {
		pass, err := d.Store.Credential(r.Context(), storage.TokenCredential, strings.TrimSpace(token))
		if !errors.Is(err, refusal.ErrNotFound) {
			return pass, err
		}
		why = err.Error()
	}
	w.Header().Set("WWW-Authenticate", `Bearer realm="remit"`)
	return resource.Credential{}, reply.Refuse(http.StatusUnauthorized, "%s; `remit token create` makes one", why)
}

// Need refuses a pass that lacks the scope for something.
func Need(pass resource.Credential, scope resource.Scope, what string) error {
	if pass.Allows(scope) {
		return nil
	}
	return reply.Refuse(http.StatusForbidden, "%s needs the scope %s, which %q does not have", what, scope, pass.Name)
}

// maxNote is the most bytes in the note of an answer.
const maxNote = 4000

// Answer decides an ask. A standing grant needs admin.
func (d Desk) Answer(ctx context.Context, by routines.Caller, id jobctx.ApprovalID, answer jobctx.Answer) (jobctx.Approval, error) {
	answer.By = by.Name
	if answer.Always {
		if err := Need(by.Pass, resource.ScopeAdmin, "a standing grant"); err != nil {
			return jobctx.Approval{}, err
		}
	}
	if len(answer.Note) > maxNote || !reply.IsText(answer.Note) {
		return jobctx.Approval{}, reply.Refuse(http.StatusUnprocessableEntity, "a note is text of at most %d bytes", maxNote)
	}
	return d.Decide(ctx, id, answer)
}

// Shown returns a routine as people may see it, with credentials masked.
func (d Desk) Shown(ctx context.Context, name string) (resource.Routine, error) {
	list, err := d.Store.Routines(ctx, name)
	if len(list) == 0 {
		return resource.Routine{}, cmp.Or(err, storage.NoRoutine(name))
	}
	return list[0], err
}

// Unpause resumes a routine. Undoing a revocation needs admin, as making one does.
func (d Desk) Unpause(ctx context.Context, by routines.Caller, name string) error {
	r, err := d.Shown(ctx, name)
	if err == nil && r.Paused == resource.Revoked {
		err = Need(by.Pass, resource.ScopeAdmin, "resuming a revoked routine")
	}
	if err != nil {
		return err
	}
	return d.Resume(ctx, name, by.Name)
}
