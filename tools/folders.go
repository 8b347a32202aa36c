package tools

import (
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/jobctx"
)

// routineFolders are the folders that a host keeps jobs from writing routines to.
// More may become known at any time, but a command that has started keeps the sandbox that it was given.
type routineFolders struct {
	mu    sync.Mutex
	paths []string // real ones
	steps map[*trackedStep]bool
}

// A trackedStep is a step under way that may write outside its scratch folder.
type trackedStep struct {
	writes    []string
	protected []string // the folders that were known when it began
}

func (f *routineFolders) list() []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.paths
}

// track notes that a job begins a step. Call done when it is over.
func (f *routineFolders) track(a *authority) (done func()) {
	if len(a.writable) == 0 {
		return func() {}
	}
	step := &trackedStep{}
	for _, l := range a.layers(time.Now(), nil) {
		if l.Name == jobctx.JobLayer {
			step.writes = l.Scopes.Write
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	step.protected = f.paths
	f.steps[step] = true
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.steps, step)
	}
}

// Protect keeps calls that start from now on out of some routines folders, besides the policy's own.
// It returns those that a step under way could still write to.
func (h *host) Protect(folders []string) (exposed []string) {
	real := realPaths(folders)
	f := &h.folders
	f.mu.Lock()
	defer f.mu.Unlock()
	f.paths = slices.Concat(h.policy.RoutineFolders, real)
	for i, folder := range real {
		for step := range f.steps {
			if step.reaches(folder) {
				exposed = append(exposed, folders[i])
				break
			}
		}
	}
	return exposed
}

func (s *trackedStep) reaches(folder string) bool {
	return !slices.Contains(s.protected, folder) && slices.ContainsFunc(s.writes, func(root string) bool {
		return root == jobctx.Everything || fspath.Within(root, folder) ||
			filepath.Dir(root) == folder && !fspath.IsDir(root)
	})
}
