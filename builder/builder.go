// Package builder has the build_software tool, which has a model plan, write,
// build, test and repair a project until Remit's own check of it passes, and the
// artifact that such a build leaves.
package builder

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/tools/agent"
)

// Name is the tool's name.
const Name jobctx.ToolName = "build_software"

// Scope returns the tools that a build may call, besides those that need no approval.
// It only narrows: the job and the worker must allow each call too. It leaves out
// http on purpose; package managers use the shell's network scope.
func Scope() []jobctx.ToolName {
	return []jobctx.ToolName{"shell", "read_file", "write_file", "list_dir", "apply_patch"}
}

// Params are the tool's parameters.
type Params struct {
	Spec     string `json:"spec" jsonschema:"What to build, or what to change in the workspace's project."`
	Language string `json:"language,omitempty" jsonschema:"go, python, node, rust or bash. The default is told from the project's files. With until, any."`
	Model    string `json:"model,omitempty" jsonschema:"PROVIDER/NAME, in place of the routine's model."`
	Until    string `json:"until,omitempty" jsonschema:"Shell text that must succeed, in place of the language's own check."`
}

// Validate reports parameters that no build could work from.
func (p Params) Validate() error {
	if strings.TrimSpace(p.Spec) == "" {
		return errors.New("the spec is empty: say what to build")
	}
	if p.Language != "" && strings.TrimSpace(p.Until) == "" && languageNamed(p.Language) == nil {
		return fmt.Errorf("there is no check for the language %q: choose go, python, node, rust or bash, or give a command as until", p.Language)
	}
	return nil
}

// Tool returns the build_software tool.
func Tool(models agent.Models) (tools.Tool, error) {
	return tools.New(tools.Definition[Params]{
		Name: Name, Description: "Has a model write or change a project in the workspace until its tests pass.", Main: "spec",
		Requirement: jobctx.UnlessAutoApproved, Timeout: tools.JobTimeout, Recovery: tools.Resumes,
		SubTools: &jobctx.Context{Tools: Scope()}, Layer: jobctx.BuilderLayer,
		Check: func(work jobctx.Work, p Params) error {
			if strings.Contains(p.Language, "${{") {
				p.Language = "" // it is known only when the step runs
			}
			return errors.Join(p.Validate(), models.Check(work, p.Model))
		},
		Prepare: func(_ tools.Site, p Params) (tools.Intent, error) {
			// Which check a project gets is not known yet, but every one needs the shell.
			return tools.Intent{Calls: []tools.Request{agent.CheckCall(cmp.Or(strings.TrimSpace(p.Until), "true"))}}, nil
		},
		Run: func(ctx context.Context, call *tools.Call, p Params) (string, error) {
			if err := p.Validate(); err != nil {
				return "", err
			}
			p.Until = strings.TrimSpace(p.Until)
			b := &build{Params: p, call: call, written: map[string][sha256.Size]byte{}}
			return b.run(ctx, models)
		},
	})
}

// A phase is a stage of a build, as people are told of it.
type phase string

const (
	planning  phase = "plan"
	writing   phase = "write"
	building  phase = "build"
	checking  phase = "test"
	repairing phase = "repair"
	done      phase = "done"
)

// A build is one call of the tool. All of its state follows from the journal.
type build struct {
	Params
	call   *tools.Call
	began  time.Time
	phase  phase
	report Report
	// written holds the digest of what the model last gave write_file, by path.
	written map[string][sha256.Size]byte
}

func (b *build) run(ctx context.Context, models agent.Models) (_ string, err error) {
	if b.began, _, err = agent.Remember(ctx, b.call, "began", func(*tools.Memo) (time.Time, error) { return time.Now(), nil }); err != nil {
		return "", err
	}
	if err := b.enter(ctx, planning); err != nil {
		return "", err
	}
	b.report.Language = b.Language
	outcome, err := agent.Run(ctx, b.call, models, agent.Task{
		Model: b.Model, Instructions: b.instructions(), Prompt: b.Spec, Verify: b.verify, Observe: b.observe,
	})
	failure, ended := errors.AsType[*tools.Failure](err)
	if err != nil && (!ended || ctx.Err() != nil || outcome.Usage.Turns == 0) {
		return "", err
	}
	b.report.Model, b.report.Summary, b.report.Usage, b.report.Verified = outcome.Model, outcome.Text, outcome.Usage, err == nil
	if ended {
		b.report.Reason = failure.Reason
	} else if err := b.enter(ctx, done); err != nil {
		return "", err
	}
	// A build that failed leaves its files too, so that the tokens were not spent for nothing.
	archive, packErr := b.pack(ctx)
	if packErr == nil {
		packErr = b.call.SaveArtifact(ctx, archive)
	}
	if packErr != nil {
		return "", errors.Join(err, fmt.Errorf("save the artifact: %w", packErr))
	}
	return strings.TrimSpace(b.report.Summary + "\n" + b.report.Line()), err
}

func (b *build) instructions() string {
	text := `Your task is to build the software that the user specifies, in the workspace.
First list the workspace. If it holds a project, read what matters and change that project, keeping to its conventions.
Say your plan in a few lines. Then write the code, with tests of what the specification asks for, build it, run the tests, and repair what fails.
Keep the project at the top of the workspace. Prefer the standard library: the network may be closed, or open only to package registries.
When you finish, Remit checks the project itself, and only that check counts. `
	switch l := languageNamed(b.Language); {
	case b.Until != "" && b.Language != "":
		return text + "The language is " + b.Language + ". The check is this command:\n" + b.Until
	case b.Until != "":
		return text + "The check is this command:\n" + b.Until
	case l != nil:
		return text + "At least one test must run and pass. The language is " + l.name + ". " + l.advice
	}
	text += "At least one test must run and pass. Use the project's language, or choose one of these."
	for _, l := range languages {
		text += "\n- " + l.name + ": " + l.advice
	}
	return text
}

// enter tells people of a new phase, once however often the build resumes.
func (b *build) enter(ctx context.Context, next phase) error {
	if b.phase == next {
		return nil
	}
	b.phase = next
	_, _, err := agent.Remember(ctx, b.call, "phase", func(memo *tools.Memo) (phase, error) {
		memo.Summary = "phase: " + string(next)
		return next, nil
	})
	return err
}

func (b *build) observe(ctx context.Context, r tools.Request, result tools.Result) error {
	if result.Reason != "" || r.Tool != "write_file" && r.Tool != "apply_patch" {
		return nil
	}
	var file struct{ Path, Content string }
	if r.Tool == "write_file" && json.Unmarshal(r.Params, &file) == nil {
		b.written[strings.TrimPrefix(filepath.Clean(file.Path), b.call.Workspace()+"/")] = sha256.Sum256([]byte(file.Content))
	}
	if b.phase == planning {
		return b.enter(ctx, writing)
	}
	return nil
}

// verify runs the project's check through the gate, and returns what is wrong with the project.
func (b *build) verify(ctx context.Context) (string, error) {
	check := recipe{Language: b.Language, Test: b.Until}
	if b.Until == "" {
		var err error
		check, _, err = agent.Remember(ctx, b.call, "check", func(*tools.Memo) (recipe, error) {
			return choose(ctx, b.call.Workspace(), b.Language)
		})
		if err != nil {
			return "", err
		}
	}
	b.report.Language = check.Language
	complaint, err := check.Lacks, error(nil)
	if complaint != "" {
		b.report.Checks = append(b.report.Checks, Check{Problem: complaint})
	}
	if complaint == "" && check.Build != "" {
		complaint, err = b.try(ctx, building, check.Build, nil)
	}
	if complaint == "" && err == nil {
		var ranTests func(string) bool
		if l := languageNamed(check.Language); b.Until == "" && l != nil && !check.Silent {
			ranTests = l.ranTests
		}
		complaint, err = b.try(ctx, checking, check.Test, ranTests)
	}
	if complaint != "" && err == nil {
		err = b.enter(ctx, repairing)
	}
	return complaint, err
}

// try runs one command of a check. If ranTests is set, it must accept the output.
func (b *build) try(ctx context.Context, p phase, command string, ranTests func(output string) bool) (string, error) {
	if err := b.enter(ctx, p); err != nil {
		return "", err
	}
	output, complaint, err := agent.RunCheck(ctx, b.call, command)
	if err != nil {
		return "", err
	}
	check := Check{Command: command}
	if complaint != "" {
		check.Problem = "it failed"
	} else if ranTests != nil && !ranTests(colours.ReplaceAllString(output, "")) {
		check.Problem = "no test passed"
		complaint = fmt.Sprintf("`%s` reported no test that passed, and a project with no tests does not pass.\n%s", command, output)
	}
	check.Passed = complaint == ""
	b.report.Checks = append(b.report.Checks, check)
	return complaint, nil
}
