package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

const (
	// maxDenials is how many turns may have a denied call.
	maxDenials = 5
	// A model is warned once a call has given the same result maxRepeats times, and stopped at maxIdleRepeats.
	maxRepeats     = 3
	maxIdleRepeats = 6

	giveUpTool jobctx.ToolName = "give_up"
)

const repeatWarning = "\n\nWarning from Remit: this call has given the same result %d times, with nothing new in " +
	"between. At %d the step fails. Try something else, wait within one command, or call give_up."

// answer makes a reply's calls, in order, and gives the turn a result for each.
// A reason to stop counts once for the turn, since the model has seen none of its results yet.
func (l *loop) answer(ctx context.Context, turn *Turn) (stop *tools.Failure, _ error) {
	var denied *tools.Result
	seen := map[string]bool{}
	for _, c := range turn.Reply.Calls {
		if stop != nil && stop.Reason == jobctx.ReasonGaveUp {
			turn.Results = append(turn.Results, Result{c.ID, "It did not run, because you had given up.", true})
			continue
		}
		result, err := l.attempt(ctx, turn.Reply, c)
		if err != nil {
			return nil, err
		}
		text := l.describe(c, result)
		refused := result.Refused() && result.Slip == ""
		if refused {
			denied = &result
		}
		repeats := 0
		if key := c.Name + string(c.Params) + text; !seen[key] {
			seen[key] = true
			repeats = l.progress.note(c.Name, c.Params, text)
		}
		switch {
		case jobctx.ToolName(c.Name) == giveUpTool:
			stop = gaveUp(c, turn.Reply) // whatever the gate made of it, the model has not succeeded
		case repeats >= maxRepeats && refused:
			stop = failf(result.Reason,
				"the model repeated a denied call %d times: %s", repeats, result.Error)
		case repeats >= maxIdleRepeats:
			stop = failf(jobctx.ReasonModelError,
				"the model repeated one %s call %d times to no effect, with the result: %.500s", c.Name, repeats, text)
		case repeats >= maxRepeats:
			text += fmt.Sprintf(repeatWarning, repeats, maxIdleRepeats)
		}
		turn.Results = append(turn.Results, Result{ID: c.ID, Text: text, Failed: result.Reason != ""})
	}
	if denied != nil {
		l.denials++
	}
	if stop == nil && denied != nil && l.denials >= maxDenials {
		stop = failf(denied.Reason,
			"calls of the model's were denied in %d turns; the last: %s", l.denials, denied.Error)
	}
	return stop, nil
}

func gaveUp(c Call, reply Reply) *tools.Failure {
	var params struct{ Reason string }
	_ = json.Unmarshal(c.Params, &params) // it gives up even if it gets the form wrong
	reason := cmp.Or(params.Reason, reply.Text, "it gave no reason")
	return failf(jobctx.ReasonGaveUp, "the model gave up: %s", reason)
}

func (l *loop) attempt(ctx context.Context, reply Reply, c Call) (tools.Result, error) {
	switch {
	case c.Broken && reply.Stop != "":
		return tools.Result{Reason: jobctx.ReasonModelError, Error: "the call was cut off at the limit on output, " +
			"so it did not run; make it again in smaller pieces"}, nil
	case c.Broken:
		return tools.Result{Reason: jobctx.ReasonModelError, Error: "the call's arguments were not one JSON object, " +
			"so it did not run"}, nil
	}
	request := tools.Request{
		Tool: toolNamed(l.transcript.Tools, c.Name), Params: c.Params, ByModel: true, Said: reply.Text,
	}
	if usesModel(request.Tool) {
		own, _ := json.Marshal(l.outcome.Model) // a string always encodes
		request.Params = withMember(request.Params, "model", own)
	}
	if err := l.protect(ctx); err != nil {
		return tools.Result{}, err
	}
	result, err := l.call.Gate().Call(ctx, request)
	if err == nil && l.task.Observe != nil {
		err = l.task.Observe(ctx, request, result)
	}
	return result, err
}

// describe words a result for a model.
func (l *loop) describe(c Call, r tools.Result) string {
	switch {
	case r.Reason == "" && strings.TrimSpace(r.Output) == "":
		return "(no output)"
	case r.Reason == "":
		return r.Output
	case r.Slip != "" && l.version > 0:
		return "Error: " + r.Slip + ". The call did not run. " + l.rightForm(c.Name)
	case r.Refused():
		return "Denied: " + r.Error
	case r.Reason == jobctx.ReasonInterrupted:
		return strings.TrimSpace("Interrupted: " + r.Error +
			". Find out whether it took effect before you repeat it.\n" + r.Output)
	}
	return strings.TrimSpace("Error: " + r.Error + "\n" + r.Output)
}

// rightForm gives the schema of a function or, if there is none of that name, the names that there are.
func (l *loop) rightForm(name string) string {
	functions := l.transcript.Tools
	if i := slices.IndexFunc(functions, func(f Function) bool { return f.Name == name }); i >= 0 {
		return fmt.Sprintf("The parameters of %s are: %s", name, functions[i].Schema)
	}
	names := make([]string, len(functions))
	for i, f := range functions {
		names[i] = f.Name
	}
	return "The tools are: " + strings.Join(names, ", ")
}
