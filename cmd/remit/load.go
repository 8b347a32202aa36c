package main

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/internal/lint"
	"github.com/remit-run/remit/internal/routinedir"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// loadRoutines reads files and folders of routines, and reports the faults of all of them.
// In a folder, it passes over the files in except.
func (a *app) loadRoutines(paths []string, except ...string) (routines []jobctx.Routine, err error) {
	known := knownTools()
	type failure struct {
		file string
		err  error
	}
	var failures []failure
	var nested []string
	bases := map[string]bool{} // files that others extend, which need not be routines themselves
	for _, path := range paths {
		files, err := routineFiles(path, except)
		failures = append(failures, failure{path, err})
		nested = append(nested, lint.Nested(path, known)...)
		for _, file := range files {
			r, err := config.LoadRoutine(file, known)
			if err != nil {
				failures = append(failures, failure{file, err})
				continue
			}
			routines = append(routines, r)
			for _, base := range r.Bases {
				bases[base] = true
			}
		}
	}
	isBase := func(file string) bool {
		absolute, _ := filepath.Abs(file) // it fails only where no relative path can be read
		return bases[absolute]
	}
	for _, file := range nested {
		if !slices.Contains(paths, file) && !slices.Contains(paths, filepath.Dir(file)) && !isBase(file) {
			a.warn(file, []string{lint.NestedWarning})
		}
	}
	var faults []error
	for _, f := range failures {
		if !isBase(f.file) {
			faults = append(faults, f.err)
		}
	}
	return routines, errors.Join(faults...)
}

// routineFiles returns the routines' files in a folder.
// Any other path is returned alone, and loading it says what is wrong.
func routineFiles(path string, except []string) ([]string, error) {
	if !fspath.IsDir(path) {
		return []string{path}, nil
	}
	files, err := routinedir.List(path, except...)
	if err != nil {
		return nil, usageError{err}
	}
	if len(files) == 0 {
		return nil, usagef("%s holds no .yaml, .yml or .json file of a routine; `remit init` writes one", path)
	}
	return files, nil
}

// knownTools are those that files may name.
func knownTools() (known []tools.Info) {
	for _, t := range newToolset(config.Policy{}, nil).tools { // with no MCP servers, it has nothing to log or close
		known = append(known, t.Info())
	}
	return known
}
