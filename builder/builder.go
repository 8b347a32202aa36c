// Package builder has the build_software tool, which has a model plan, write,
// build, test and repair a project until Remit's own check of it passes.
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

	"github.com/remit-run/remit/internal/artifact"
	"github.com/remit-run/remit/internal/buildspec"
	"github.com/remit-run/remit/internal/journal"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/tools/agent"
)

// Tool returns the build_software tool.
func Tool(models agent.Models) (tools.Tool, error) {
	return tools.New(tools.Definition[buildspec.Params]{
		Name:        buildspec.Tool,
		Description: "Has a model write or change a project in the workspace until its tests pass.", Main: "spec",
		Requirement: jobctx.UnlessAutoApproved, Timeout: tools.JobTimeout, Recovery: tools.Resumes,
		SubTools: &jobctx.Context{Tools: buildspec.Scope()}, Layer: jobctx.BuilderLayer,
		Check: func(work jobctx.Work, p buildspec.Params) error {
			if strings.Contains(p.Language, "${{") {
				p.Language = "" // it is known only when the step runs
			}
			return errors.Join(p.Validate(), task(p).Validate(), models.Check(work, p.Model))
		},
		Prepare: func(_ tools.Site, p buildspec.Params) (tools.Intent, error) {
			// Which check a project gets is not known yet, but every one needs the shell.
			check, err := json.Marshal(map[string]string{"command": cmp.Or(strings.TrimSpace(p.Until), "true")})
			return tools.Intent{Calls: []tools.Request{{Tool: "shell", Params: check}}}, err
		},
		Run: func(ctx context.Context, call *tools.Call, p buildspec.Params) (string, error) {
			if err := p.Validate(); err != nil {
				return "", err
			}
			p.Until = strings.TrimSpace(p.Until)
			b := &build{Params: p, call: call, written: map[string][sha256.Size]byte{}}
			return b.run(ctx, models)
		},
	})
}

func task(p buildspec.Params) agent.Task {
	return agent.Task{Model: p.Model, Prompt: p.Spec, Protect: p.Protect, MaxOutput: p.MaxOutput, Effort: p.Effort}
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
	buildspec.Params
	call   *tools.Call
	began  time.Time
	phase  phase
	report artifact.Report
	// baseline is the project before the model's first turn. It is nil if the journal has none.
	baseline snapshot
	// checked is the project as the check left it, if the model had changed nothing before that.
	checked snapshot
	// written holds the digest of what the model last gave write_file, by path.
	written map[string][sha256.Size]byte
}

func (b *build) run(ctx context.Context, models agent.Models) (_ string, err error) {
	b.began, _, err = journal.Remember(ctx, b.call, "began", func(*tools.Memo) (time.Time, error) {
		return time.Now(), nil
	})
	if err != nil {
		return "", err
	}
	if err := b.enter(ctx, planning); err != nil {
		return "", err
	}
	b.report.Language = b.Language
	if err := b.noteBaseline(ctx); err != nil {
		return "", err
	}
	work := task(b.Params)
	work.Instructions, work.Verify, work.Observe = b.instructions()+b.toolInstructions(), b.verify, b.observe
	outcome, err := agent.Run(ctx, b.call, models, work)
	failure, ended := errors.AsType[*tools.Failure](err)
	if err != nil && (!ended || ctx.Err() != nil || outcome.Usage.Turns == 0 && outcome.Text == "") {
		return "", err
	}
	b.report.Model = outcome.Model
	b.report.Summary = outcome.Text
	b.report.Usage = outcome.Usage
	b.report.Verified = err == nil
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
Say your plan in a few lines. Then write the code, with tests of what the specification asks for, ` +
		`build it, run the tests, and repair what fails.
Keep the project at the top of the workspace. Prefer the standard library: ` +
		`the network may be closed, or open only to package registries.
When you finish, Remit checks the project itself, and only that check counts. `
	switch l := languageNamed(b.Language); {
	case b.Until != "" && b.Language != "":
		return text + "The language is " + b.Language + ". The check is this command:\n" + b.Until
	case b.Until != "":
		return text + "The check is this command:\n" + b.Until
	case l != nil:
		return text + "At least one test must run and pass. The language is " + string(l.name) + ". " + l.advice
	}
	text += "At least one test must run and pass. Use the project's language, or choose one of these."
	for _, l := range languages {
		text += "\n- " + string(l.name) + ": " + l.advice
	}
	return text
}

// enter tells people of a new phase, once however often the build resumes.
func (b *build) enter(ctx context.Context, next phase) error {
	if b.phase == next {
		return nil
	}
	b.phase = next
	_, _, err := journal.Remember(ctx, b.call, "phase", func(memo *tools.Memo) (phase, error) {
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
		name := strings.TrimPrefix(filepath.Clean(file.Path), b.call.Workspace()+"/")
		b.written[name] = sha256.Sum256([]byte(file.Content))
	}
	if b.phase == planning {
		return b.enter(ctx, writing)
	}
	return nil
}
