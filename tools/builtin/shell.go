package builtin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/tools/internal/realpath"
	"github.com/remit-run/remit/tools/internal/shellscan"
	"github.com/remit-run/remit/tools/internal/snapshot"
)

type shellParams struct {
	Command string  `json:"command" jsonschema:"Text for bash, run in the workspace."`
	Stdin   string  `json:"stdin,omitempty" jsonschema:"Text for the command's standard input."`
	Timeout float64 `json:"timeout,omitempty" jsonschema:"Seconds until the command is stopped. A model's default is 600."`
}

const (
	modelTimeout = 600 * time.Second
	// maxTimeout keeps a number of seconds within what a duration holds.
	maxTimeout = 365 * 24 * time.Hour
)

var shell = tools.Definition[shellParams]{
	Name: "shell", Main: "command", Requirement: jobctx.UnlessAutoApproved, Timeout: tools.JobTimeout,
	Description: "Runs text in a fresh bash and returns what it printed. An exit status other than 0 is a failure. " +
		"Every command in the text must be allowed, and no process outlives the call.",
	Prepare: prepareShell,
	Run: func(ctx context.Context, call *tools.Call, p shellParams) (string, error) {
		var stdin io.Reader
		if p.Stdin != "" {
			stdin = strings.NewReader(p.Stdin)
		}
		status, err := call.Exec(ctx, p.Command, stdin)
		if err == nil && status != 0 {
			err = fmt.Errorf("exit status %d", status)
		}
		return "", err
	},
}

func prepareShell(site tools.Site, p shellParams) (tools.Intent, error) {
	env := site.Env
	if len(site.Secrets) > 0 {
		env = jobctx.Vars{}
		maps.Copy(env, site.Env)
		for _, name := range site.Secrets {
			env[name] = jobctx.AnyText // a secret named BASH_ENV is as opaque as any other assignment to it
		}
	}
	script, err := scan(p.Command, env)
	if err != nil {
		return tools.Intent{}, err
	}
	intent := tools.Intent{Shell: true, Subjects: script.Commands, Targets: func() tools.Targets {
		return targets(site, script)
	}}
	switch {
	case p.Timeout < 0:
		return tools.Intent{}, errors.New("timeout is negative: give a number of seconds")
	case p.Timeout > 0:
		intent.Timeout = time.Duration(min(p.Timeout, maxTimeout.Seconds()) * float64(time.Second))
	case site.ByModel:
		intent.Timeout = modelTimeout
	}
	intent.Pushes = func(inputs jobctx.Vars) []snapshot.Push { return pushes(site, script, p.Command, inputs) }
	if slices.ContainsFunc(script.Commands, func(c jobctx.Subject) bool {
		return c.Requirement == jobctx.Always || c.Kind == jobctx.Steered
	}) {
		intent.Requirement = jobctx.Always
	}
	for _, r := range script.Redirections {
		paths := candidates(site, r.Target, r.Dirs)
		if !r.Write {
			intent.Reads = append(intent.Reads, paths...)
			continue
		}
		intent.Writes = append(intent.Writes, paths...)
		for _, path := range paths {
			subject := jobctx.PathSubject(site.Workspace, path)
			subject.Kind, subject.Source = jobctx.Redirection, r.Source
			intent.Subjects = append(intent.Subjects, subject)
		}
		if paths == nil {
			intent.Subjects = append(intent.Subjects, jobctx.Subject{
				Kind: jobctx.Redirection, Text: unknownTarget(r.Target), Source: r.Source,
			})
		}
	}
	return intent, nil
}

// systemShells are those that the analysis assumes wherever a command, such as flock -c, hands text to $SHELL.
var systemShells = []string{"/bin/sh", "/bin/bash", "/bin/dash", "/usr/bin/sh", "/usr/bin/bash", "/usr/bin/dash"}

// scan analyses shell text. A SHELL in env makes it opaque only if that names some other program.
func scan(text string, env jobctx.Vars) (shellscan.Script, error) {
	if slices.Contains(systemShells, env["SHELL"]) {
		env = maps.Clone(env)
		delete(env, "SHELL")
	}
	return shellscan.Scan(text, env)
}

// unknownTarget keeps only what is sure of a target that is known at run time: how its last name ends.
func unknownTarget(target string) string {
	known := target[strings.LastIndex(target, jobctx.AnyText)+1:]
	return jobctx.AnyText + known[strings.LastIndexByte(known, '/')+1:]
}

// candidates returns the real paths that a word may name, or nil if that is known only at run time.
func candidates(site tools.Site, word string, dirs []string) (paths []string) {
	if strings.Contains(word, jobctx.AnyText) {
		return nil
	}
	if filepath.IsAbs(word) {
		dirs = []string{"/"}
	}
	for _, dir := range dirs {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(site.Workspace, dir)
		}
		if real, err := realpath.Resolve(dir, word); err == nil {
			paths = distinct.Append(paths, real)
		}
	}
	return paths
}

// targets returns the files that the text names, except those that it only redirects output to.
func targets(site tools.Site, script shellscan.Script) (t tools.Targets) {
	words := script.Words
	for _, r := range script.Redirections {
		if !r.Write {
			words = append(slices.Clip(words), shellscan.Word{Text: r.Target, Dirs: r.Dirs})
		}
	}
	for _, c := range script.Commands {
		t.Words = append(t.Words, strings.Fields(c.Text)...)
	}
	for _, w := range words {
		if rest, ok := strings.CutPrefix(w.Text, "~/"); ok && site.Exec == jobctx.ExecHost {
			w.Text = filepath.Join(os.Getenv("HOME"), rest)
		}
		dirs := w.Dirs
		if dirs == nil {
			dirs = []string{"."}
		}
		t.Dirs = append(t.Dirs, candidates(site, ".", dirs)...)
		for _, path := range candidates(site, w.Text, dirs) {
			matches, _ := filepath.Glob(path) // a bad pattern is just a name
			for _, match := range append(matches, path) {
				t.Files = append(t.Files, candidates(site, match, nil)...)
			}
		}
	}
	t.Files, t.Dirs = distinct.Sorted(t.Files), distinct.Sorted(t.Dirs)
	return t
}

// ShellRules returns the narrowest allows that cover shell text in an environment.
func ShellRules(text string, env jobctx.Vars) ([]jobctx.Rule, error) {
	script, err := scan(text, env)
	var rules []jobctx.Rule
	for _, c := range script.Commands {
		if c.Kind != jobctx.Free {
			rules = distinct.Append(rules, c.Rule("shell"))
		}
	}
	if err == nil && rules == nil {
		rules = []jobctx.Rule{jobctx.Subject{}.Rule("shell")}
	}
	return rules, err
}
