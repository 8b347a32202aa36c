package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/journal"
	"github.com/remit-run/remit/tools"
)

// The kinds of a conversation's memos. Only the opening and the replies are sure to be there.
const (
	openingMemo  = "prompt"
	replyMemo    = "model_reply"
	outageMemo   = "model_outage"
	summaryMemo  = "summary"
	newTaskMemo  = "new_prompt"
	protectMemo  = "protected_files"
	restoredMemo = "restored"
)

// A recordedReply is a reply as the journal has it.
type recordedReply struct {
	Reply
	// Sent is how many tokens of input the server counted, cached or not.
	Sent int `json:"sent,omitzero"`
}

// next returns the model's next reply, from the journal if it is there.
// On the way it summarises a transcript that is too long, and parks the job while the provider is down.
func (l *loop) next(ctx context.Context) (Reply, error) {
	for {
		err := l.protect(ctx)
		if err != nil {
			return Reply{}, err
		}
		switch kind := l.call.NextMemo(); {
		case kind == outageMemo:
			err = l.replayOutage(ctx)
		case kind == newTaskMemo || kind == "" && l.inherited && l.prompt != l.call.Mask(l.task.Prompt):
			err = l.changeTask(ctx)
		case kind == summaryMemo || kind == "" && l.nearsWindow():
			err = l.summarise(ctx)
		default:
			var reply Reply
			reply, err = l.reply(ctx)
			if err == nil {
				return reply, nil
			}
			if errors.Is(err, ErrOverflow) && len(l.transcript.Turns) > 0 {
				l.window.overflowed = true
				continue
			}
		}
		if transient, down := errors.AsType[*Transient](err); down && ctx.Err() == nil {
			return Reply{}, l.park(ctx, transient)
		}
		if err != nil {
			return Reply{}, err
		}
	}
}

func (l *loop) replayOutage(ctx context.Context) error {
	wait, memo, err := journal.Remember[time.Duration](ctx, l.call, outageMemo, nil)
	if !memo.Inherited {
		l.outage.parks++
		l.outage.waited += wait
	}
	return err
}

// changeTask tells the model of a prompt that reads differently in a retry, because an earlier step ran again.
func (l *loop) changeTask(ctx context.Context) (err error) {
	l.prompt, _, err = journal.Remember(ctx, l.call, newTaskMemo, func(*tools.Memo) (string, error) {
		return l.call.Mask(l.task.Prompt), nil
	})
	if turns := l.transcript.Turns; len(turns) > 0 {
		last := &turns[len(turns)-1]
		last.Message = strings.TrimSpace(last.Message + "\n\nThe job was retried. The task now reads:\n" + l.prompt)
	} else {
		l.transcript.Prompt = l.prompt
	}
	return err
}

func (l *loop) reply(ctx context.Context) (Reply, error) {
	recorded, memo, err := journal.Remember(ctx, l.call, replyMemo, func(memo *tools.Memo) (recordedReply, error) {
		t := l.transcript
		t.Live = func(text string) {
			memo.Logged = true
			_, _ = io.WriteString(l.call, text) // it fails only once the call is over
		}
		reply, err := l.request(ctx, t)
		if memo.Logged && !strings.HasSuffix(reply.Text, "\n") {
			t.Live("\n")
		}
		if err != nil {
			return recordedReply{}, err
		}
		sent := reply.Usage.Input + reply.Usage.Cached
		if l.dropsMessages(sent) {
			return recordedReply{}, l.droppedError(sent)
		}
		reply.Usage.Turns = 1
		if reply.Usage.Cached == 0 {
			reply.Usage.Resent = min(l.window.last.tokens, sent)
		}
		memo.Summary, memo.Usage = l.unfinished+reply.Text, reply.Usage // people are shown the whole message
		return recordedReply{reply, sent}, nil
	})
	if err != nil {
		return Reply{}, err
	}
	l.inherited, l.outage = memo.Inherited, outage{}
	l.outcome.Usage = l.outcome.Usage.Plus(memo.Usage)
	l.window.note(count{l.transcript.size(), recorded.Sent})
	return recorded.Reply, nil
}

// request asks the model, if the budget has room. It is not called for a reply that the journal has.
func (l *loop) request(ctx context.Context, t Transcript) (Reply, error) {
	model, err := l.models.open(l.outcome.Model)
	if err != nil {
		return Reply{}, err
	}
	profile := profileOf(l.outcome.Model, model)
	if t.Room, err = l.room(profile); err != nil {
		return Reply{}, err
	}
	reply, err := persist(ctx, model, t, func(err error, wait time.Duration) {
		// it fails only once the call is over
		_, _ = fmt.Fprintf(l.call, "%s: %v; trying again in %s\n", l.outcome.Model, err, wait.Round(time.Millisecond))
	})
	if err != nil {
		return Reply{}, modelErrorf("%s: %w", l.outcome.Model, err)
	}
	if reply.Usage.Input+reply.Usage.Cached+reply.Usage.Output == 0 {
		reply.Usage = estimate(t, reply)
	}
	reply.Usage.Cost = profile.Price.cost(reply)
	return reply, nil
}
