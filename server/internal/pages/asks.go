package pages

import (
	"net/http"

	"github.com/remit-run/remit/internal/describe"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/reply"
)

// maxCards is how many asks the inbox shows, oldest first.
const maxCards = 50

// A card is an ask, as one viewer may answer it.
type card struct {
	jobctx.Approval
	Viewer viewer
}

type inbox struct {
	Cards   []card
	Waiting int
}

func (s *Site) inbox(v *visit) error {
	asks, err := s.service.Approvals(v.ctx, v.Caller)
	if err != nil {
		return err
	}
	data := inbox{Waiting: len(asks)}
	for _, ask := range asks[:min(len(asks), maxCards)] {
		data.Cards = append(data.Cards, card{ask, v.viewer})
	}
	return show(s, v, "inbox", frame[inbox]{Title: "Inbox", Tab: "/", Live: 2, Data: data})
}

func (s *Site) ask(v *visit) error {
	ask, err := s.service.Approval(v.ctx, v.Caller, jobctx.ApprovalID(v.r.PathValue("id")))
	if err != nil {
		return err
	}
	f := frame[card]{Title: "Ask from " + ask.Routine, Tab: "/", Data: card{ask, v.viewer}}
	if ask.State == jobctx.Pending {
		f.Live = 2
	}
	return show(s, v, "ask", f)
}

var answers = map[string]jobctx.Answer{"approve": {Approve: true}, "always": {Approve: true, Always: true}, "deny": {}}

func (s *Site) answer(v *visit) error {
	answer, ok := answers[v.form.Get("answer")]
	if !ok {
		return reply.Refuse(http.StatusBadRequest, "press Approve or Deny; nothing was decided")
	}
	answer.Note = v.form.Get("note")
	ask, err := s.service.Decide(v.ctx, v.Caller, jobctx.ApprovalID(v.r.PathValue("id")), answer)
	return s.goTo(v, "/jobs/"+string(ask.Job), err)
}

// Facts are what Remit has verified. The inputs of a job that has taken in untrusted content are shown apart from them.
func (c card) Facts() []jobctx.Fact {
	ask := c.Approval
	if ask.Untrusted {
		ask.Inputs, ask.Untrusted = nil, false
	}
	return describe.Ask(ask)
}
