package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/cmd/remit/internal/yamltext"
	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/buildspec"
	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/shellword"
	"github.com/remit-run/remit/jobctx"
)

// maxSpec keeps a spec within what one variable and one routine can hold.
const maxSpec = 100 << 10

// A buildOrder is what the build command was asked for.
type buildOrder struct {
	buildspec.Params
	delivery
	workspace string
	network   []string
	budget    jobctx.Budget
	timeout   time.Duration
	// asTool, if set, is the name of the tool that the result becomes.
	asTool      string
	replaceTool bool
}

func (a *app) buildCommand() *cobra.Command {
	var f foreground
	var o buildOrder
	cmd := &cobra.Command{
		Use:   "build SPEC",
		Short: "Have a model build software until its tests pass",
		Long: "Have a model plan, write, build, test and repair software until Remit's own check of it passes.\n" +
			"SPEC is text, a file that holds it, or - for standard input. " +
			"The job may use files and a sandboxed shell\n" +
			"in its workspace, and reach the package registries.",
		Example: "  remit build \"A program that counts words\" --language go --model anthropic/NAME --out " +
			"wordcount\n" +
			"  remit build change.md --workspace ./api --model openai/NAME --until \"make test\"",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if o.Spec, err = readSpec(args[0]); err != nil {
				return usageError{err}
			}
			if !cmd.Flags().Changed("tokens") {
				// The default is the same number, but leaves out what a server with no cache is sent again.
				o.budget.Tokens = 0
			} else if o.budget.Tokens < 1 {
				return usagef("--tokens must be more than zero")
			}
			return a.build(cmd.Context(), f, o)
		},
	}
	f.flags(cmd)
	o.flags(cmd)
	flags := cmd.Flags()
	flags.StringVar(&o.Model, "model", "", "the `PROVIDER/NAME` of the model")
	flags.StringVar(&o.Language, "language", "",
		"go, python, node, rust or bash (default: told from the project's files)")
	flags.StringVar(&o.Until, "until", "", "a `COMMAND` that must succeed, in place of the language's own check")
	flags.StringVar(&o.workspace, "workspace", "",
		"change the project in this `DIR` in place (default: a scratch folder)")
	flags.StringArrayVar(&o.network, "allow-network", nil, "also let the shell reach this `HOST`; may be repeated")
	flags.IntVar(&o.budget.Turns, "turns", 40, "the most replies of the model")
	flags.IntVar(&o.budget.Tokens, "tokens", 500_000, "the most tokens, not counting cached ones")
	flags.Float64Var(&o.budget.Cost, "cost", 0, "the most `DOLLARS` to spend (default: no limit)")
	flags.StringArrayVar(&o.Protect, "protect", nil, "put back files that match this `GLOB`; may be repeated")
	flags.StringVar(&o.asTool, "as-tool", "", "try the result once, and store it as the tool built.`NAME`")
	replaceFlag(cmd, &o.replaceTool)
	durationFlag(cmd, &o.timeout, "timeout", "1h", "the most running time")
	completeWords(cmd, "language", buildspec.Languages())
	_ = cmd.MarkFlagRequired("model") // it was defined just above
	return cmd
}

// readSpec returns the text that an argument is or names.
func readSpec(arg string) (string, error) {
	source := io.Reader(strings.NewReader(arg))
	if info, err := os.Stat(arg); arg == "-" {
		source = os.Stdin
	} else if err == nil && !info.IsDir() {
		file, err := os.Open(arg)
		if err != nil {
			return "", err
		}
		defer func() { _ = file.Close() }()
		source = file
	} else if !strings.ContainsAny(arg, " \t\n") && (strings.Contains(arg, "/") || filepath.Ext(arg) != "") {
		return "", fmt.Errorf("there is no file %s; name one that holds the spec, or write the spec out", arg)
	}
	text, err := io.ReadAll(io.LimitReader(source, maxSpec+1))
	if err == nil && len(text) > maxSpec {
		err = errors.New("the spec is over 100 KiB; put the details in files of a --workspace")
	}
	return strings.ToValidUTF8(string(text), "?"), err
}

func (a *app) build(ctx context.Context, f foreground, o buildOrder) error {
	routine, err := a.buildRoutine(o)
	if err != nil {
		return usageError{err}
	}
	if info, err := os.Stat(o.out); err == nil && !info.IsDir() {
		return usagef("--out %s is not a folder", o.out)
	}
	if o.asTool != "" {
		if o.asTool, err = a.checkToolName(ctx, o.asTool, o.replaceTool); err != nil {
			return err
		}
	}
	a.aside().Block("", view.Faint, yamltext.Approval(routine.Approval))
	id, outcome := a.runRoutine(ctx, f, routine, nil)
	if id == "" {
		return outcome
	}
	if job, err := a.client.Job(ctx, id); err == nil && !job.State.Ended() {
		a.err.Linef("when the job has ended, `remit artifacts %s --out %s` fetches the result",
			id, shellword.Path(cmp.Or(o.out, "DIR")))
		return outcome
	}
	if outcome != nil {
		o.out = "" // files that failed their check would stand in the way of the next try
	}
	_, err = a.deliver(ctx, id, o.delivery)
	if outcome == nil && err == nil && o.asTool != "" {
		return a.tryAndAddTool(ctx, f, o, routine, id)
	}
	if outcome == nil {
		return err
	}
	if err != nil && !errors.Is(err, refusal.ErrNotFound) {
		a.printError(err)
	}
	return outcome
}

// buildRoutine writes the routine that a person would, so that it is validated as a file is.
func (a *app) buildRoutine(o buildOrder) (jobctx.Routine, error) {
	if err := o.Validate(); err != nil {
		return jobctx.Routine{}, err
	}
	if o.budget.Turns < 1 || o.timeout <= 0 {
		return jobctx.Routine{}, errors.New("--turns and --timeout must be more than zero")
	}
	// An input is never expanded, so a spec may speak of ${{ }} freely.
	with := buildspec.Params{Spec: "${{ inputs.spec }}", Language: o.Language, Until: o.Until, Protect: o.Protect}
	with.AsTool = o.asTool != ""
	file := map[string]any{
		"name": "build", "model": o.Model, "budget": o.budget, "timeout": o.timeout.String(),
		"inputs": jobctx.Vars{"spec": ""},
		"approval": jobctx.Context{
			Tools:  append([]jobctx.ToolName{buildspec.Tool}, buildspec.Scope()...),
			Scopes: jobctx.Scopes{Network: slices.Concat([]string{jobctx.Packages}, o.network)},
		},
		"steps": []map[string]any{{"tool": buildspec.Tool, "with": with}},
	}
	text, err := json.Marshal(file)
	if err != nil {
		return jobctx.Routine{}, err
	}
	routine, err := config.ParseRoutine(text, "build.json", knownTools())
	if fault, ok := errors.AsType[*config.Error](err); ok {
		for key, flag := range map[string]string{
			"network": "--allow-network", "model": "--model", "until": "--until", "language": "--language",
			"turns": "--turns", "tokens": "--tokens",
		} {
			if strings.Contains(fault.Key, key) {
				return routine, fmt.Errorf("%s: %s", flag, fault.Message)
			}
		}
	}
	if err != nil {
		return routine, err
	}
	routine.File, routine.Inputs = "", jobctx.Vars{"spec": o.Spec}
	if o.workspace != "" {
		if !fspath.IsDir(o.workspace) {
			return routine, fmt.Errorf("--workspace %s is not a folder", o.workspace)
		}
		routine.Workspace, err = filepath.Abs(o.workspace)
	}
	return routine, err
}
