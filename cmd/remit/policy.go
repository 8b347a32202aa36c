package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// A policy is a worker's policy, loaded and given its tools.
type policy struct {
	tools.Policy
	file  config.Policy // the zero value for the built-in policy
	close func()
}

func policyFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "policy", "", "the worker's policy `FILE` (default: every built-in tool, with scopes left to the job)")
}

// knownTools are those that files may name.
func (a *app) knownTools() ([]config.ToolInfo, error) {
	set, err := newToolset(config.Policy{}, a.log)
	if err != nil {
		return nil, err
	}
	defer set.close()
	known := make([]config.ToolInfo, len(set.tools))
	for i, t := range set.tools {
		known[i] = config.ToolInfo{Name: t.Info().Name, Schema: t.Info().Schema}
	}
	return known, nil
}

// loadPolicy reads a policy file, or returns the built-in policy for no path. The caller closes it.
func (a *app) loadPolicy(path string) (p policy, err error) {
	if path != "" {
		known, err := a.knownTools()
		if err != nil {
			return p, err
		}
		if p.file, err = config.LoadPolicy(path, known); err != nil {
			return p, err
		}
		p.Files = []string{p.file.File}
	}
	set, err := newToolset(p.file, a.log)
	if err != nil {
		return p, err
	}
	p.Tools, p.MoreTools, p.Masked, p.close = set.tools, set.more, set.masked, set.close
	if p.Approval, p.Toolchains = p.file.Approval, p.file.Toolchains; path == "" {
		p.Approval = tools.OpenContext(p.Tools)
	}
	p.Secrets = map[string]string{}
	for _, entry := range os.Environ() {
		variable, value, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(variable, "REMIT_SECRET_"); ok && value != "" {
			p.Secrets[name] = value
		}
	}
	p.Masked = append(p.Masked, os.Getenv("REMIT_KEY"))
	return p, nil
}

// guardFolders keeps jobs out of the routines folders that any server on this database follows.
func (p *policy) guardFolders(ctx context.Context, st *storage.Store) error {
	folders, err := st.Folders(ctx)
	p.RoutineFolders = append(p.RoutineFolders, folders...)
	return err
}

// describe lists the policy's tools, with those that come and go.
func (p *policy) describe(ctx context.Context) (infos []tools.Info) {
	all := p.Tools
	if p.MoreTools != nil {
		all = slices.Concat(all, p.MoreTools(ctx))
	}
	for _, t := range all {
		infos = append(infos, t.Info())
	}
	return infos
}

// stored returns what a job keeps of the policy that it was started under: nothing of the built-in one.
func (p *policy) stored() *jobctx.Context {
	if p.file.File != "" && p.Approval == nil {
		return &jobctx.Context{}
	}
	return p.file.Approval
}

func (a *app) loadRoutine(path string) (jobctx.Routine, error) {
	known, err := a.knownTools()
	if err != nil {
		return jobctx.Routine{}, err
	}
	return config.LoadRoutine(path, known)
}

// loadRoutines reads files and folders of routines, and reports the faults of all of them.
func (a *app) loadRoutines(paths []string) (routines []jobctx.Routine, err error) {
	known, err := a.knownTools()
	if err != nil {
		return nil, err
	}
	var faults []error
	for _, path := range paths {
		files, err := config.RoutineFiles(path)
		if err != nil || len(files) == 0 {
			faults = append(faults, usageError{cmp.Or(err, fmt.Errorf("%s holds no .yaml, .yml or .json file", path))})
		}
		for _, file := range files {
			r, err := config.LoadRoutine(file, known)
			routines, faults = append(routines, r), append(faults, err)
		}
	}
	return routines, errors.Join(faults...)
}

func (a *app) warn(file string, warnings []string) {
	for _, text := range warnings {
		a.err.Line(view.S("warning: ").In(view.Warn), view.S("%s: %s", file, text))
	}
}

func (a *app) warnOfPolicy(p policy) {
	if p.file.File != "" {
		a.warn(p.file.File, p.file.Warnings())
	}
}

// pairs reads KEY=VALUE arguments.
func pairs(what string, args []string) (map[string]string, error) {
	values := map[string]string{}
	for _, arg := range args {
		key, value, ok := strings.Cut(arg, "=")
		if !ok || key == "" {
			return nil, usagef("%s %q is not of the form KEY=VALUE", what, arg)
		}
		values[key] = value
	}
	return values, nil
}

func inputFlag(cmd *cobra.Command, inputs *[]string) {
	cmd.Flags().StringArrayVar(inputs, "input", nil, "set an input, as `KEY=VALUE`; may be repeated")
}
