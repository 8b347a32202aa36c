package builder

import (
	"cmp"
	"context"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/remit-run/remit/internal/fspath"
)

// maxListed bounds the walk of a workspace.
const maxListed = 100_000

// A project is the files of a workspace, without its repository, dependencies and caches.
type project struct {
	root *os.Root
	// files are regular files and links, in order. Cut is set if there were too many.
	files []string
	cut   bool
	// skipped are the folders that were not entered.
	skipped []string
}

// survey lists a workspace. The caller closes the project's root.
func survey(ctx context.Context, workspace string) (*project, error) {
	root, err := os.OpenRoot(workspace)
	if err != nil {
		return nil, err
	}
	p := &project{root: root}
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case name == "." || ctx.Err() != nil:
			return cmp.Or(err, ctx.Err())
		case entry.IsDir() && (err != nil || fspath.Generated(root.FS(), name)):
			p.skipped = append(p.skipped, name)
			return fs.SkipDir
		case len(p.files) == maxListed:
			p.cut = true
			return fs.SkipAll
		case entry.Name() != ".git" && (entry.Type().IsRegular() || entry.Type() == fs.ModeSymlink):
			p.files = append(p.files, name)
		}
		return nil
	})
	if err != nil {
		_ = root.Close() // it was only read
		return nil, err
	}
	return p, nil
}

func (p *project) has(name string) bool {
	_, err := p.root.Lstat(name)
	return err == nil
}

// text returns the start of a file, or nothing if it cannot be read.
func (p *project) text(name string) string {
	data, _ := fspath.Read(p.root, name, 1<<20) // a file that cannot be read says nothing about the project
	return string(data)
}

// named returns the files whose last name matches one of the patterns.
func (p *project) named(patterns ...string) (names []string) {
	for _, name := range p.files {
		if slices.ContainsFunc(patterns, func(pattern string) bool {
			matched, _ := path.Match(pattern, path.Base(name)) // the patterns are constants
			return matched
		}) {
			names = append(names, name)
		}
	}
	return names
}
