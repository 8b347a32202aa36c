// Package hooks triggers routines from webhooks that are signed as GitHub or Standard Webhooks sign them.
package hooks

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/http"
	"time"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/server/internal/desk"
	"github.com/remit-run/remit/server/internal/reply"
)

// patience is how long a delivery waits for the database. Senders give up after about ten seconds.
const patience = 8 * time.Second

// A Handler takes the webhooks of the routine in the path's {name}.
type Handler struct {
	Desk desk.Desk
	// Secrets stand in for stored ones of the same name.
	Secrets map[string]string
}

// A receipt tells the sender nothing of the routine, since senders log their answers.
type receipt struct {
	ID    jobctx.JobID `json:"id,omitzero"`
	State jobctx.State `json:"state,omitzero"`
}

// errUnsigned is also the answer for a routine that has no webhook or does not exist, so that strangers learn no names.
var errUnsigned = reply.Refuse(http.StatusUnauthorized, "no webhook here accepts this request: check the routine's name, its `webhook:` secret, "+
	"the signature (X-Hub-Signature-256 or webhook-signature), and that webhook-timestamp is within five minutes")

// ServeHTTP answers with the id and state of the delivery's job.
func (h Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := reply.Usual.Read(w, r)
	var job jobctx.Job
	if err == nil {
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		job, err = h.receive(ctx, r.PathValue("name"), r.Header, body)
	}
	if err != nil {
		reply.Explain(h.Desk.Log, err).Write(w, r)
		return
	}
	reply.JSON(w, receipt{job.ID, job.State})
}

// receive triggers the routine once for each delivery. A ping makes no job.
func (h Handler) receive(ctx context.Context, name string, header http.Header, body []byte) (jobctx.Job, error) {
	secret, err := h.secret(ctx, name)
	if err != nil {
		return jobctx.Job{}, err
	}
	d, ok := verify(secret, header, body)
	switch {
	case !ok:
		return jobctx.Job{}, errUnsigned
	case d.ping:
		return jobctx.Job{}, nil
	case !reply.IsText(string(body)) || !reply.IsText(d.event):
		return jobctx.Job{}, reply.Refuse(http.StatusBadRequest, "the body and the event must be UTF-8 text, without NUL")
	}
	key := sha256.Sum256([]byte(d.identity))
	return h.Desk.Trigger(ctx, name, scheduler.Request{
		Webhook: true, Key: hex.EncodeToString(key[:]), Inputs: jobctx.Vars{"body": string(body), "event": d.event},
	})
}

func (h Handler) secret(ctx context.Context, name string) (string, error) {
	r, err := h.Desk.Shown(ctx, name)
	if errors.Is(err, refusal.ErrNotFound) || err == nil && r.Webhook == nil {
		return "", errUnsigned
	}
	if err != nil {
		return "", err
	}
	if secret := h.Secrets[r.Webhook.Secret]; secret != "" {
		return secret, nil
	}
	secret, err := h.Desk.Store.SecretValue(ctx, r.Webhook.Secret)
	if errors.Is(err, refusal.ErrNotFound) {
		h.Desk.Log.Warn("a webhook was refused", "routine", name, "error", err)
		return "", errUnsigned
	}
	return secret, err
}
