package pages

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/remit-run/remit/internal/describe"
	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/internal/quorum"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/reply"
)

// maxCards is how many asks the inbox shows, oldest first.
const maxCards = 50

// An askPlace is a page on which an ask can be answered, and to which its form leads back.
type askPlace string

const (
	inInbox   askPlace = "inbox"
	onOwnPage askPlace = "ask"
	onJobPage askPlace = "job"
)

// A card is an ask, as one viewer may answer it.
type card struct {
	jobctx.Approval
	Viewer viewer
	Place  askPlace
	// Refusal says why the viewer's answer had no effect, and TypedNote is the note that it had.
	Refusal   *reply.Problem
	TypedNote string
}

// An askGroup has the asks of one routine.
type askGroup struct {
	Routine string
	Cards   []card
	Waiting int
}

// Key stands for the routine's name in an element's id.
func (g askGroup) Key() string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(g.Routine))) }

type inbox struct {
	Groups         []askGroup
	Waiting, Shown int
}

func (in *inbox) add(c card) {
	group := distinct.Entry(&in.Groups, askGroup{Routine: c.Routine}, func(g askGroup) bool {
		return g.Routine == c.Routine
	})
	group.Cards = append(group.Cards, c)
	if c.State == jobctx.Pending {
		group.Waiting++
	}
}

func (s *Pages) inbox(v *visit) error {
	asks, err := s.service.Approvals(v.ctx, v.Caller)
	if err != nil {
		return err
	}
	data := inbox{Waiting: len(asks), Shown: min(len(asks), maxCards)}
	asks = asks[:data.Shown]
	// A browser with no script comes back from an answer, and finds that ask in its place.
	if id := jobctx.ApprovalID(v.r.URL.Query().Get("answered")); id != "" {
		if answered, err := s.service.Approval(v.ctx, v.Caller, id); err == nil && answered.State != jobctx.Pending {
			place, _ := slices.BinarySearchFunc(asks, answered.ID, func(a jobctx.Approval, id jobctx.ApprovalID) int {
				return cmp.Compare(a.ID, id)
			})
			asks = slices.Insert(asks, place, answered)
		}
	}
	for _, ask := range asks {
		data.add(card{Approval: ask, Viewer: v.viewer, Place: inInbox})
	}
	return show(s, v, "inbox", frame[inbox]{Title: "Inbox", Tab: "/", Live: 2, Data: data})
}

func askID(v *visit) jobctx.ApprovalID { return jobctx.ApprovalID(v.r.PathValue("id")) }

func (s *Pages) ask(v *visit) error {
	ask, err := s.service.Approval(v.ctx, v.Caller, askID(v))
	if err != nil {
		return err
	}
	f := frame[card]{Title: "Ask from " + ask.Routine, Tab: "/", Data: card{
		Approval: ask, Viewer: v.viewer, Place: onOwnPage, Refusal: v.refusal, TypedNote: v.form.Get("note"),
	}}
	if ask.State == jobctx.Pending {
		f.Live = 2
	}
	return show(s, v, "ask", f)
}

var answers = map[string]jobctx.Answer{"approve": {Approve: true}, "always": {Approve: true, Always: true}, "deny": {}}

func (s *Pages) answer(v *visit) error {
	answer, ok := answers[v.form.Get("answer")]
	if !ok {
		return reply.Refuse(http.StatusBadRequest, "press Approve or Deny; nothing was decided")
	}
	answer.By, answer.Note = v.Caller.Author(), v.form.Get("note")
	ask, err := s.service.Decide(v.ctx, v.Caller, askID(v), answer)
	if errors.Is(err, refusal.ErrConflict) && v.tapKey() != "" && repeats(ask, answer) {
		err = nil // the first tap went to another server
	}
	switch id := string(ask.ID); askPlace(v.form.Get("place")) {
	case inInbox:
		return s.goTo(v, "/?answered="+id+"#ask-"+id, err)
	case onOwnPage:
		return s.goTo(v, "/asks/"+id, err)
	default:
		return s.goTo(v, jobPath(ask.Job), err)
	}
}

// repeats reports whether an ask was decided by this very answer.
func repeats(ask jobctx.Approval, answer jobctx.Answer) bool {
	decision := jobctx.Denied
	if answer.Approve {
		decision = jobctx.Approved
	}
	return ask.State == decision && ask.DecidedBy == answer.By && ask.Note == answer.Note && !answer.Always
}

// Facts are what Remit has verified. The inputs of a job that has taken in untrusted content are shown apart from them.
func (c card) Facts() []jobctx.Fact {
	ask := c.Approval
	if ask.Untrusted {
		ask.Inputs, ask.Untrusted = nil, false
	}
	return describe.Ask(ask)
}

// StillNeeds says who else must approve.
func (c card) StillNeeds() string { return describe.Needs(c.Approval) }

// Voted reports whether the viewer has approved an ask that waits for others.
func (c card) Voted() bool {
	return errors.Is(c.barred(true), refusal.ErrConflict)
}

// CannotApprove and CannotDeny say why the ask's approvers rule out that answer from the viewer, or return "".
func (c card) CannotApprove() string { return reason(c.barred(true)) }

func (c card) CannotDeny() string { return reason(c.barred(false)) }

func (c card) barred(approve bool) error {
	return quorum.Check(&c.Approval, jobctx.Answer{Approve: approve, By: c.Viewer.Caller.Author()})
}

func reason(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
