package builder

import (
	"context"
	"fmt"

	"github.com/remit-run/remit/internal/artifact"
	"github.com/remit-run/remit/internal/journal"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/tools"
)

// A runner runs shell text through the gate, as agent.Task's Verify describes.
type runner = func(command string) (output, complaint string, err error)

// verify runs the project's check through the gate, and returns what is wrong with the project.
func (b *build) verify(ctx context.Context, run runner) (string, error) {
	unchanged, err := b.unchanged(ctx)
	if err != nil {
		return "", err
	}
	check := recipe{Language: b.Language, Test: b.Until}
	if b.Until == "" {
		check, _, err = journal.Remember(ctx, b.call, "check", func(*tools.Memo) (recipe, error) {
			return choose(ctx, b.call.Workspace(), b.Language)
		})
		if err != nil {
			return "", err
		}
	}
	b.report.Language = check.Language
	complaint, err := b.follow(ctx, run, check)
	if unchanged && complaint == "" && err == nil {
		b.report.Checks = append(b.report.Checks, artifact.Check{Problem: "no file was changed"})
		complaint = "No file of the project has changed, so the check says nothing about the specification. " +
			"Make the change, or call give_up and say why none is needed."
	}
	if err == nil {
		err = b.noteCheckOutputs(ctx, unchanged && complaint != "")
	}
	if complaint == "" && err == nil {
		complaint, err = b.manifestComplaint(ctx)
	}
	if complaint != "" && err == nil {
		err = b.enter(ctx, repairing)
	}
	return complaint, err
}

// follow builds and tests the project by a recipe, up to the first complaint.
func (b *build) follow(ctx context.Context, run runner, r recipe) (string, error) {
	if r.Lacks != "" {
		b.report.Checks = append(b.report.Checks, artifact.Check{Problem: r.Lacks})
		return r.Lacks, nil
	}
	if r.Build != "" {
		if complaint, err := b.try(ctx, run, building, r.Build, nil); complaint != "" || err != nil {
			return complaint, err
		}
	}
	var ranTests func(string) bool
	if l := languageNamed(r.Language); b.Until == "" && l != nil && !r.Silent {
		ranTests = l.ranTests
	}
	return b.try(ctx, run, checking, r.Test, ranTests)
}

// try runs one command of a check. If ranTests is set, it must accept the output.
func (b *build) try(
	ctx context.Context, run runner, p phase, command string, ranTests func(output string) bool,
) (string, error) {
	if err := b.enter(ctx, p); err != nil {
		return "", err
	}
	output, complaint, err := run(command)
	if err != nil {
		return "", err
	}
	check := artifact.Check{Command: command}
	if complaint != "" {
		check.Problem = "it failed"
	} else if ranTests != nil && !ranTests(plain.Uncoloured(output)) {
		check.Problem = "no test passed"
		complaint = fmt.Sprintf("`%s` reported no test that passed, and a project with no tests does not pass.\n%s",
			command, output)
	}
	check.Passed = complaint == ""
	b.report.Checks = append(b.report.Checks, check)
	return complaint, nil
}
