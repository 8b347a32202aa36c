package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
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

// ask shows a pending ask and, at a terminal, takes the answer.
// It returns once somebody has given one, there or elsewhere.
func (p *eventPrinter) ask(ctx context.Context, id jobctx.ApprovalID) error {
	a, err := p.client.Approval(ctx, id)
	if err != nil || a.State != jobctx.Pending {
		return cmp.Or(context.Cause(ctx), err)
	}
	screen := p.aside()
	if !p.json {
		screen.Ask(a)
	}
	named := len(a.Approvers) > 0 // a terminal cannot show who sits at it
	if named || p.noWait || p.noPrompt || p.json || !view.Terminal(os.Stdin) || !view.Terminal(os.Stdout) {
		if named {
			screen.Linef("its approvers answer on the pages, in Slack, or with their own token and "+
				"`remit approve %s --server URL`", a.ID)
		} else {
			screen.Linef("answer with `remit approve %s` or `remit deny %[1]s`", a.ID)
		}
		if p.noWait {
			screen.Linef("then `remit continue %s` or any worker carries the job on", p.job)
			return statusWaiting
		}
		return nil
	}
	if p.prompt == nil {
		p.prompt = newPrompt()
	}
	for len(p.prompt.lines) > 0 {
		<-p.prompt.lines // typed before this ask was shown, so no answer to it
	}
	return p.converse(ctx, a)
}

func (p *eventPrinter) converse(ctx context.Context, a jobctx.Approval) error {
	question := "Approve? y(es), n(o) with an optional note, or l(ater): "
	if a.GrantKey != "" {
		question = "Approve? y(es), a(lways, for 30 days), n(o) with an optional note, or l(ater): "
	}
	p.out.Prompt(view.Text(question).In(view.Strong))
	poll := time.NewTicker(200 * time.Millisecond)
	defer poll.Stop()
	for {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-poll.C:
			if now, err := p.client.Approval(ctx, a.ID); err == nil && now.State != jobctx.Pending {
				p.out.Line()
				return nil
			}
		case line, open := <-p.prompt.lines:
			word, note, _ := strings.Cut(strings.TrimSpace(line), " ")
			answer := jobctx.Answer{Note: strings.TrimSpace(note)}
			switch word = strings.ToLower(word); {
			case !open || word == "l" || word == "later":
				p.out.Linef("answer with `remit approve %s`, then `remit continue %s`", a.ID, p.job)
				return statusWaiting
			case word == "y" || word == "yes":
				answer.Approve = true
			case (word == "a" || word == "always") && a.GrantKey != "":
				answer.Approve, answer.Always = true, true
			case word != "n" && word != "no":
				p.out.Prompt(view.Text(question).In(view.Strong))
				continue
			}
			_, err := p.client.Decide(ctx, a.ID, answer)
			if errors.Is(err, client.ErrConflict) {
				p.out.Linef("%v", err)
				return nil
			}
			return err
		}
	}
}
