package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

type params struct {
	Prompt string `json:"prompt" jsonschema:"What the model is to do."`
	Model  string `json:"model,omitempty" jsonschema:"PROVIDER/NAME, in place of the routine's model."`
	Until  string `json:"until,omitempty" jsonschema:"Shell text that must succeed for the work to count as done."`

	Protect   []string       `json:"protect,omitempty" jsonschema:"Globs of files that are put back if the model changes them."`
	Output    map[string]any `json:"output,omitempty" jsonschema:"A JSON Schema that the model's answer must fit."`
	MaxOutput int            `json:"max_output,omitempty" jsonschema:"The most tokens of one reply, thinking included."`
	Using     string         `json:"using,omitempty" jsonschema:"claude-code or codex: a program to run in place of Remit's own agent."`
	Effort    string         `json:"effort,omitempty" jsonschema:"The reasoning effort, such as low, medium or high."`
}

func (p params) task() (task Task, err error) {
	task = Task{Model: p.Model, Prompt: p.Prompt, Protect: p.Protect, MaxOutput: p.MaxOutput, Effort: p.Effort}
	if strings.TrimSpace(p.Until) != "" {
		task.Instructions = "The work is done only when this command succeeds. " +
			"Remit runs it each time you finish:\n" + p.Until
		task.Verify = func(_ context.Context, run func(string) (string, string, error)) (string, error) {
			_, complaint, err := run(p.Until)
			return complaint, err
		}
	}
	if p.Output != nil {
		if task.answer, err = newAnswerSchema(p.Output); err != nil {
			return task, err
		}
		task.Instructions = strings.TrimSpace(task.Instructions + "\n\n" + task.answer.instructions())
	}
	return task, task.Validate()
}

// Tool returns the agent tool.
func Tool(models Models) (tools.Tool, error) {
	return tools.New(tools.Definition[params]{
		Name: "agent", Description: "Has a model carry out a task with the tools that the job allows.", Main: "prompt",
		Requirement: jobctx.UnlessAutoApproved, Timeout: tools.JobTimeout, Recovery: tools.Resumes,
		SubTools: &jobctx.Context{
			Rules: []jobctx.Rule{{Action: jobctx.Deny, Tool: "agent", Reason: "an agent may not start another agent"}},
		},
		Check: func(work jobctx.Work, p params) error {
			_, err := p.task()
			return errors.Join(err, models.Check(work, p.Model), checkAdapter(p.Using, cmp.Or(p.Model, work.Model)))
		},
		Needs: func(p params) []tools.Program {
			if a, known := adapters[p.Using]; known {
				return []tools.Program{a.program}
			}
			return nil
		},
		Prepare: func(_ tools.Site, p params) (intent tools.Intent, _ error) {
			if strings.TrimSpace(p.Until) != "" {
				intent.Calls = []tools.Request{checkCall(p.Until)}
			}
			return intent, nil
		},
		Run: func(ctx context.Context, call *tools.Call, p params) (string, error) {
			task, err := p.task()
			if err != nil {
				return "", err
			}
			if p.Using != "" {
				return runOutside(ctx, call, models, task, p.Using)
			}
			outcome, err := Run(ctx, call, models, task)
			return outcome.Text, err
		},
	})
}

// checkCall returns the call that runCheck makes.
func checkCall(command string) tools.Request {
	params, _ := json.Marshal(map[string]string{"command": command}) // a string always encodes
	return tools.Request{Tool: "shell", Params: params}
}

// runCheck runs shell text through a call's gate. It returns the output and, if the
// text failed, a complaint for Task.Verify. A denial is an error, since no model can mend it.
func runCheck(ctx context.Context, call *tools.Call, command string) (output, complaint string, err error) {
	result, err := call.Gate().Call(ctx, checkCall(command))
	switch {
	case err != nil:
		return "", "", err
	case result.Refused():
		return "", "", failf(result.Reason, "the check `%s` may not run: %s", command, result.Error)
	case result.Reason != "":
		complaint = strings.TrimSpace(fmt.Sprintf("`%s` failed: %s\n%s", command, result.Error, result.Output))
	}
	return result.Output, complaint, nil
}
