package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/internal/journal"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// A Task is work for a model.
type Task struct {
	// Model is PROVIDER/NAME. Empty means the routine's.
	Model string
	// Instructions are added to the system prompt.
	Instructions string
	Prompt       string
	// Protect has globs of files that are put back before each Verify, and at the end.
	Protect []string
	// MaxOutput bounds a reply, in tokens. Zero means a limit that suits the model.
	MaxOutput int
	// Effort is the reasoning effort. Empty means the model's default.
	Effort string
	// Verify, if set, is asked each time the model says that it has finished. It
	// returns nothing if that is so, and otherwise a complaint for the model.
	// It may call run, which passes shell text through the gate and returns the output
	// and, if the text failed, such a complaint. A denial is an error.
	Verify func(
		ctx context.Context, run func(command string) (output, complaint string, err error),
	) (complaint string, err error)
	// Observe, if set, is told of each call of the model's once it has ended, in a replay too.
	Observe func(context.Context, tools.Request, tools.Result) error

	// answer, if set, is what the last message must fit.
	answer *answerSchema
}

// An Outcome is what a model did for a task, whether or not that succeeded.
type Outcome struct {
	Model string
	// Text is the last thing that it said.
	Text  string
	Usage jobctx.Usage
}

// efforts are the reasoning efforts that some provider knows.
var efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// Validate reports settings that no model could work with. It passes over those that still hold a template.
func (t Task) Validate() error {
	if t.MaxOutput < 0 {
		return errors.New("max_output is negative: give a number of tokens")
	}
	if t.Effort != "" && !strings.Contains(t.Effort, "${{") && !slices.Contains(efforts, t.Effort) {
		return fmt.Errorf("%q is not an effort: use one of %s", t.Effort, strings.Join(efforts, ", "))
	}
	for _, glob := range t.Protect {
		if err := fspath.CheckGlob(glob); err != nil && !strings.Contains(glob, "${{") {
			return fmt.Errorf("protect: %w", err)
		}
	}
	return nil
}

// loopVersion tells how a conversation's journal is to be replayed. In one with no version,
// an empty reply led to the check, and a slip was worded as a denial.
const loopVersion = 1

// An opening is frozen in the journal before the first request.
type opening struct {
	Model   string `json:"model"`
	Version int    `json:"version,omitzero"`
	Transcript
}

// A loop is one conversation. All of its state follows from the journal, so a resumed call rebuilds it.
type loop struct {
	call       *tools.Call
	task       Task
	models     Models
	version    int
	transcript Transcript
	outcome    Outcome
	// protected has the files to put back, once kept is set.
	protected []protectedFile
	kept      bool

	// prompt is the task, and summary the latest one. The transcript's prompt is made of them.
	prompt, summary string
	window          window
	outage          outage
	// inherited is set while the latest reply is one of the job that this one retries.
	inherited bool
	// unfinished is the text of the replies that were cut off just before.
	unfinished string
	// complaint is the last that kept the model from finishing.
	complaint string
	progress  progress
	// denials counts turns, and claims how often the model has finished since it last made a call.
	denials, claims int
}

// Run has a model work on a task through a call's gate, within the job's budget.
// The call's tool must have SubTools, and the recovery tools.Resumes. An error that
// is a *tools.Failure ends the task; any other means that the job is stopping.
func Run(ctx context.Context, call *tools.Call, models Models, task Task) (Outcome, error) {
	if err := task.Validate(); err != nil {
		return Outcome{}, &tools.Failure{Reason: jobctx.ReasonToolError, Err: err}
	}
	first, memo, err := open(ctx, call, task)
	if err != nil {
		return Outcome{}, err
	}
	l := &loop{
		call: call, task: task, models: models, version: first.Version, transcript: first.Transcript,
		prompt: first.Prompt, inherited: memo.Inherited, outcome: Outcome{Model: first.Model},
	}
	err = l.converse(ctx, l.turn)
	return l.outcome, err
}

// converse takes turns until one is the last, or fails.
func (l *loop) converse(ctx context.Context, turn func(context.Context) (done bool, _ error)) error {
	for {
		done, err := turn(ctx)
		if err != nil {
			return l.abandon(ctx, err)
		}
		if done {
			return nil
		}
	}
}

var errEmptyPrompt = failf(jobctx.ReasonToolError, "the prompt is empty: say what the model is to do")

// open returns the conversation's opening.
func open(ctx context.Context, call *tools.Call, task Task) (opening, tools.Memo, error) {
	offered, system := offeredTools(call), systemPrompt(call, task)
	return journal.Remember(ctx, call, openingMemo, func(*tools.Memo) (opening, error) {
		if strings.TrimSpace(task.Prompt) == "" {
			return opening{}, errEmptyPrompt
		}
		name := cmp.Or(task.Model, call.Model())
		_, maxOutput := family(name)
		functions, err := offer(offered, call.Mask)
		return opening{name, loopVersion, Transcript{
			ID: rand.Text(), System: call.Mask(system), Prompt: call.Mask(task.Prompt), Tools: functions,
			MaxOutput: cmp.Or(task.MaxOutput, maxOutput), Effort: task.Effort,
		}}, err
	})
}

// abandon puts back the protected files of a conversation that has ended badly, and not merely paused.
// That is no memo, since a retry carries on from the last one.
func (l *loop) abandon(ctx context.Context, cause error) error {
	if tools.Suspended(ctx, cause) {
		return cause
	}
	notice, err := l.putBack()
	if notice != "" {
		_, _ = fmt.Fprintln(l.call, notice) // it fails only once the call is over
		cause = fmt.Errorf("%w\n%s", cause, notice)
	}
	return errors.Join(cause, err)
}

// turn gets one reply and answers it.
func (l *loop) turn(ctx context.Context) (done bool, err error) {
	reply, err := l.next(ctx)
	if err != nil {
		return false, err
	}
	text := l.unfinished + reply.Text
	l.unfinished = ""
	if strings.TrimSpace(text) != "" {
		l.outcome.Text = text
	}
	l.window.overflowed = reply.Stop == Overflowed

	turn := Turn{Reply: reply}
	switch {
	case reply.Stop == Declined:
		turn.Reply = Reply{}
		err = modelErrorf("%s declined to answer; reword the prompt, or choose another model",
			l.outcome.Model)
	case reply.Stop == Overflowed && len(l.transcript.Turns) == 0:
		turn.Reply = Reply{}
		err = modelErrorf("%w of %s; split the task, or choose a larger model", ErrOverflow, l.outcome.Model)
	case len(reply.Calls) > 0:
		l.claims = 0
		var stop *tools.Failure
		stop, err = l.answer(ctx, &turn)
		if err != nil {
			return false, err
		}
		if stop != nil {
			err = stop
		}
	case reply.Stop == Unfinished:
		turn.Message, err = l.askAgain("Your reply ended early, and no call arrived with it. Carry on.",
			"", "ended without the call that they promised; check that the server can parse this model's calls")
	case reply.Stop != "":
		l.unfinished = text
		turn.Message, err = l.askAgain("Your reply was cut off at the limit on output. Carry on, in smaller pieces.",
			reply.Text, "were cut off at the limit on output; raise max_output, or ask for less at a time")
	case strings.TrimSpace(reply.Text) == "" && (l.version > 0 || l.task.Verify == nil):
		l.unfinished = text
		turn.Message, err = l.askAgain("Your reply was empty. Carry on with the task, say how it ended, or give up.",
			"", "were empty; check that the model supports tools")
	default:
		turn.Message, err = l.finish(ctx)
		done = turn.Message == "" && err == nil
	}
	if l.inherited {
		l.denials, l.claims = 0, 0 // progress stays, so that its warnings are replayed as they were sent
		if failure, ended := errors.AsType[*tools.Failure](err); ended {
			turn.Message = fmt.Sprintf("The job stopped here: %s\nA person has had it tried again. Carry on.",
				l.call.Mask(failure.Error()))
			l.progress, err = progress{}, nil
		}
	}
	l.transcript.Turns = append(l.transcript.Turns, turn)
	return done, err
}

// askAgain returns a message for a model whose reply was no answer, unless the same keeps happening.
func (l *loop) askAgain(message, said, fault string) (string, error) {
	if l.progress.note(message, nil, said) >= maxRepeats {
		return "", modelErrorf("%d replies of %s %s", maxRepeats, l.outcome.Model, fault)
	}
	return message, nil
}

// finish returns what to tell a model that has finished too soon, or nothing.
func (l *loop) finish(ctx context.Context) (string, error) {
	restored, err := l.restore(ctx)
	if err != nil {
		return "", err
	}
	complaint := ""
	if l.task.Verify != nil {
		complaint, err = l.task.Verify(ctx, func(command string) (string, string, error) {
			if err := l.protect(ctx); err != nil {
				return "", "", err
			}
			return runCheck(ctx, l.call, command)
		})
	}
	if err != nil {
		return "", err
	}
	complaint = l.call.Mask(complaint)
	advice := ""
	if restored != "" {
		advice = restored + "\nLeave them as they are. If you have committed changes to them, " +
			"commit them as they are now."
	}
	switch {
	case complaint != "":
		return l.complain(complaint, strings.TrimSpace(advice+"\nRemit ran the check, and the work is not done. "+
			"Find the cause and mend it; do not weaken the check.")+"\n\n"+complaint)
	case restored != "":
		return l.complain(restored,
			advice+" Say whether the task is done without those changes, carry on, or give up.")
	case l.task.answer != nil:
		answer, complaint := l.task.answer.read(l.outcome.Text)
		if complaint != "" {
			return l.complain(complaint, complaint)
		}
		l.outcome.Text = answer
	}
	if l.task.Verify != nil {
		_, err = l.restore(ctx) // the check ran the model's code
	}
	return "", err
}

// complain returns the message, unless the model has finished too often with no call in between.
func (l *loop) complain(complaint, message string) (string, error) {
	l.complaint = complaint
	l.claims++
	if l.claims >= maxRepeats {
		return "", l.unverified(fmt.Sprintf("the model finished %d times in a row without doing anything about it",
			l.claims))
	}
	return message, nil
}

func (l *loop) unverified(why string) error {
	return failf(jobctx.ReasonUnverified, "the check never passed, and %s: %s", why, l.complaint)
}
