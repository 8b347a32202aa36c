package slackapp

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/slack-go/slack"

	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/notify"
	"github.com/remit-run/remit/server/internal/reply"
)

// followUp is how long Slack gets to take the outcome of a button.
const followUp = 5 * time.Second

// action takes the press of a button.
func (a *App) action(w http.ResponseWriter, r *http.Request) error {
	payload := []byte(r.PostForm.Get("payload"))
	if err := (reply.Shape{}).Check(payload); err != nil {
		return err
	}
	var press slack.InteractionCallback
	if err := json.Unmarshal(payload, &press); err != nil {
		return reply.Refuse(http.StatusBadRequest, "the payload is not an interaction: %v", err)
	}
	actions := press.ActionCallback.BlockActions
	if len(actions) != 1 || actions[0].ActionID != approveAction && actions[0].ActionID != denyAction {
		return nil // Slack reports the press of a link, too
	}
	var ask jobctx.Approval
	by := a.caller(press.User.ID)
	err := a.service.Admit(by)
	id, approves := jobctx.ApprovalID(actions[0].Value), actions[0].ActionID == approveAction
	if err == nil && approves && by.Allows(resource.ScopeApprove) {
		err = a.refuseUnseen(r.Context(), by, id)
	}
	if err == nil {
		ask, err = a.service.Decide(r.Context(), by, id, jobctx.Answer{Approve: approves})
	}

	// Slack wants its acknowledgement within three seconds, and the outcome by a call of its own.
	w.Header().Set("Content-Length", "0")
	w.Header().Set("Connection", "close")
	_ = http.NewResponseController(w).Flush() // the decision stands if Slack has gone
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), followUp)
	defer cancel()
	if err != nil {
		_, err = a.client.PostEphemeralContext(ctx, press.Container.ChannelID, press.User.ID,
			content(plain.Line(reply.Explain(a.service.Log, err).Detail)))
	} else if ask.State == jobctx.Pending { // others have yet to approve, so the buttons stay
		m := notify.Message{Title: "Remit: approval needed", Text: "Routine: " + plain.Line(ask.Routine), Ask: &ask}
		_, _, _, err = a.client.UpdateMessageContext(ctx, press.Container.ChannelID,
			press.Container.MessageTs, compose(m))
	} else {
		outcome := fmt.Sprintf("Remit: %s by %s", ask.State, ask.DecidedBy)
		blocks, _ := titled(outcome, notify.Describe(ask))
		_, _, _, err = a.client.UpdateMessageContext(ctx, press.Container.ChannelID, press.Container.MessageTs,
			content(outcome, blocks...))
	}
	if err != nil {
		a.service.Log.Warn("Slack was not told the outcome of a button", "error", err)
	}
	return nil
}
