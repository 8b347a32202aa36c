// Package hooks triggers routines from webhooks that are signed as GitHub or Standard Webhooks sign them.
package hooks

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/reply"
	"github.com/remit-run/remit/server/internal/service"
)

// patience is how long a delivery waits for the database. Senders give up after about ten seconds.
const patience = 8 * time.Second

// A Handler takes the webhooks of the routine in the path's {name}.
type Handler struct{ Service *service.Service }

// A receipt tells the sender nothing of the routine, since senders log their answers.
type receipt struct {
	ID    jobctx.JobID `json:"id,omitzero"`
	State jobctx.State `json:"state,omitzero"`
}

// errUnsigned is also the answer for a routine that has no webhook or does not exist, so that strangers learn no names.
var errUnsigned = reply.Refuse(http.StatusUnauthorized,
	"no webhook here accepts this request: check the routine's name, its `webhook:` secret, "+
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
		reply.Explain(h.Service.Log, err).Write(w, r)
		return
	}
	reply.JSON(w, receipt{job.ID, job.State})
}

// receive triggers the routine once for each delivery. A ping makes no job.
func (h Handler) receive(ctx context.Context, name string, header http.Header, body []byte) (jobctx.Job, error) {
	var d delivery
	by, ok, err := h.Service.WebhookSender(ctx, name, func(secret string) (signed bool) {
		d, signed = verify(secret, header, body)
		return signed
	})
	switch {
	case err != nil:
		return jobctx.Job{}, err
	case !ok:
		return jobctx.Job{}, errUnsigned
	case d.ping:
		return jobctx.Job{}, nil
	case !reply.IsText(string(body)) || !reply.IsText(d.event):
		return jobctx.Job{}, reply.Refuse(http.StatusBadRequest,
			"the body and the event must be UTF-8 text, without NUL")
	}
	return h.Service.Trigger(ctx, by, name, resource.Trigger{
		Key:    fmt.Sprintf("%x", sha256.Sum256([]byte(d.identity))),
		Inputs: jobctx.Vars{"body": string(body), "event": d.event},
	})
}
