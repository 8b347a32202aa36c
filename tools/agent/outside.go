package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/remit-run/remit/internal/journal"
	"github.com/remit-run/remit/tools"
)

// The memos of an outside agent, besides the model's replies.
const (
	programMemo = "program"
	callMemo    = "program_call"
	exitMemo    = "program_exit"
)

const outsideNote = "Your own tools see nothing of the workspace. Work only through those of the MCP server remit."

// An outside is a conversation that another maker's program carries on. Remit sees its model's replies and its calls
// go by, and records both. The program keeps the transcript, in a session that it resumes after each pause.
type outside struct {
	*loop
	adapter
	offered []tools.Info

	// replies counts the model's, and said is the text of the latest.
	replies int
	said    string
	// untold are the calls whose results the model has not had, and message is what else it has yet to be told.
	untold  []answered
	message string
}

// An answered call is one with its result.
type answered struct {
	Call
	Result
}

// runOutside has an outside agent work on a task through a call's gate. It returns the model's last message.
func runOutside(ctx context.Context, call *tools.Call, models Models, task Task, using string) (string, error) {
	model := cmp.Or(task.Model, call.Model())
	if err := checkAdapter(using, model); err != nil {
		return "", err
	}
	o := &outside{adapter: adapters[using], offered: offeredTools(call)}
	functions, err := offer(o.offered, call.Mask)
	if err != nil {
		return "", err
	}
	for i := range functions { // MCP takes the gate's own names
		functions[i].Name = string(functions[i].Tool)
	}
	system := systemPrompt(call, task) + "\n\n" + outsideNote
	first, _, err := journal.Remember(ctx, call, programMemo, func(*tools.Memo) (opening, error) {
		return opening{model, loopVersion, Transcript{System: call.Mask(system), Prompt: call.Mask(task.Prompt)}}, nil
	})
	if err != nil {
		return "", err
	}
	first.Tools = functions
	o.loop = &loop{
		call: call, task: task, models: models, version: first.Version, transcript: first.Transcript,
		outcome: Outcome{Model: first.Model},
	}
	err = o.converse(ctx, o.advance)
	return o.outcome.Text, err
}

// advance replays one memo or, once there is none left, runs the program until it has finished or must stop.
func (o *outside) advance(ctx context.Context) (done bool, err error) {
	if err := o.protect(ctx); err != nil {
		return false, err
	}
	var last string
	switch o.call.NextMemo() {
	case replyMemo:
		return false, o.noteReply(ctx, Reply{})
	case callMemo:
		_, err := o.makeCall(ctx, Call{})
		return false, err
	case outageMemo:
		return false, o.replayOutage(ctx)
	case "":
		last, err = o.run(ctx)
	}
	if transient, down := errors.AsType[*Transient](err); down && ctx.Err() == nil {
		return false, o.park(ctx, transient)
	}
	if err == nil {
		o.outcome.Text, _, err = journal.Remember(ctx, o.call, exitMemo, func(*tools.Memo) (string, error) {
			return last, nil
		})
	}
	if err != nil {
		return false, err
	}
	o.message, err = o.finish(ctx)
	return o.message == "", err
}

// noteReply records a reply that the program has been given, or replays the next one.
func (o *outside) noteReply(ctx context.Context, reply Reply) error {
	_, memo, err := journal.Remember(ctx, o.call, replyMemo, func(memo *tools.Memo) (struct{}, error) {
		memo.Summary, memo.Usage = reply.Text, reply.Usage
		return struct{}{}, nil
	})
	o.replies++
	o.said, o.untold, o.message, o.outage = memo.Summary, nil, "", outage{}
	o.outcome.Text, o.outcome.Usage = cmp.Or(memo.Summary, o.outcome.Text), o.outcome.Usage.Plus(memo.Usage)
	return err
}

// makeCall records a call of the program's and makes it, or replays the next one.
func (o *outside) makeCall(ctx context.Context, c Call) (Result, error) {
	c, _, err := journal.Remember(ctx, o.call, callMemo, func(*tools.Memo) (Call, error) { return c, nil })
	if err != nil {
		return Result{}, err
	}
	o.claims = 0
	turn := Turn{Reply: Reply{Text: o.said, Calls: []Call{c}}}
	stop, err := o.answer(ctx, &turn)
	if err != nil {
		return Result{}, err
	}
	if stop != nil {
		return Result{}, stop
	}
	o.untold = append(o.untold, answered{c, turn.Results[0]})
	return turn.Results[0], nil
}

// run starts the program, in its earlier session if it has one, and returns its last message.
func (o *outside) run(ctx context.Context) (string, error) {
	if strings.TrimSpace(o.transcript.Prompt) == "" {
		return "", errEmptyPrompt
	}
	b, err := o.runOnce(ctx, o.replies > 0)
	if err == nil && o.replies > 0 && b.requests == 0 && b.stop == nil { // its session is lost, as on another machine
		b, err = o.runOnce(ctx, false)
	}
	switch {
	case b != nil && b.stop != nil:
		return "", b.stop
	case err != nil:
		return "", err
	case b.exitCode != 0 && b.outage != nil:
		return "", b.outage
	case b.exitCode != 0:
		return "", modelErrorf("%s ended with exit status %d: %s", o.program.Name, b.exitCode, b.lastWords())
	case strings.TrimSpace(b.stdout.String()) == "" || b.requests == 0:
		return "", modelErrorf("%s ended with no answer from its model: %s", o.program.Name, b.lastWords())
	}
	return strings.TrimSpace(b.stdout.String()), nil
}

// nextPrompt is the task or, later, what has happened since the model's last reply.
// It repeats the task, since the program may have lost its session.
func (o *outside) nextPrompt() string {
	if o.replies == 0 {
		return o.transcript.Prompt
	}
	parts := []string{cmp.Or(o.message, "The job was paused, and now goes on.")}
	for _, c := range o.untold {
		const told = "Your call of %s with %.2000s has been dealt with, so do not make it again. Its result:\n%s"
		parts = append(parts, fmt.Sprintf(told, c.Name, o.call.Mask(string(c.Params)), c.Text))
	}
	parts = append(parts, "Carry on from where the workspace stands. The task is still:\n"+o.transcript.Prompt)
	return strings.Join(parts, "\n\n")
}
