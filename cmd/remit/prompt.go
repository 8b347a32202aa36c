package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

// A prompt reads answers from the terminal. Its channel closes at the end of input.
type prompt struct{ lines chan string }

func newPrompt() *prompt {
	p := &prompt{make(chan string, 16)}
	go func() { // a read of the terminal cannot be stopped, so this lasts as long as the process
		defer close(p.lines)
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			p.lines <- input.Text()
		}
	}()
	return p
}

// ask shows a pending ask and, at a terminal, takes the answer. It returns once somebody has given one, there or elsewhere.
func (t *teller) ask(ctx context.Context, id jobctx.ApprovalID) error {
	a, err := t.store.Approval(ctx, id)
	if err != nil || a.State != jobctx.Pending {
		return cmp.Or(context.Cause(ctx), err)
	}
	screen := t.aside()
	if !t.json {
		screen.Ask(a)
	}
	if t.noWait || t.json || !view.Terminal(os.Stdin) || !view.Terminal(os.Stdout) {
		screen.Linef("answer with `remit approve %s` or `remit deny %[1]s`", a.ID)
		if t.noWait {
			screen.Linef("then `remit continue %s` or any worker carries the job on", a.Job)
			return statusWaiting
		}
		return nil
	}
	if t.prompt == nil {
		t.prompt = newPrompt()
	}
	for len(t.prompt.lines) > 0 {
		<-t.prompt.lines // typed before this ask was shown, so no answer to it
	}
	return t.converse(ctx, a)
}

func (t *teller) converse(ctx context.Context, a jobctx.Approval) error {
	question := "Approve? y(es), n(o) with an optional note, or l(ater): "
	if a.GrantKey != "" {
		question = "Approve? y(es), a(lways, for 30 days), n(o) with an optional note, or l(ater): "
	}
	t.out.Prompt(view.S("%s", question).In(view.Strong))
	poll := time.NewTicker(200 * time.Millisecond)
	defer poll.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-poll.C:
			if now, err := t.store.Approval(ctx, a.ID); err == nil && now.State != jobctx.Pending {
				t.out.Line()
				return nil
			}
		case line, open := <-t.prompt.lines:
			word, note, _ := strings.Cut(strings.TrimSpace(line), " ")
			answer := jobctx.Answer{By: author(), Note: strings.TrimSpace(note)}
			switch word = strings.ToLower(word); {
			case !open || word == "l" || word == "later":
				t.out.Linef("answer with `remit approve %s`, then `remit continue %s`", a.ID, a.Job)
				return statusWaiting
			case word == "y" || word == "yes":
				answer.Approve = true
			case (word == "a" || word == "always") && a.GrantKey != "":
				answer.Approve, answer.Always = true, true
			case word != "n" && word != "no":
				t.out.Prompt(view.S("%s", question).In(view.Strong))
				continue
			}
			_, err := t.sched.Decide(ctx, a.ID, answer)
			if errors.Is(err, refusal.ErrConflict) {
				t.out.Linef("%v", err)
				return nil
			}
			return err
		}
	}
}
