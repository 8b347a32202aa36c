package builtin

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/tools/internal/realpath"
)

// maxFound bounds the lines of a search's result.
const maxFound = 200

type searchParams struct {
	Pattern string `json:"pattern,omitempty" jsonschema:"A regular expression (RE2) to find in lines. Without one, files are listed."`
	Glob    string `json:"glob,omitempty" jsonschema:"The files to look at, such as *.go or src/**/*.ts. The default is all."`
	Path    string `json:"path,omitempty" jsonschema:"The folder or file to look in. The default is the workspace."`
}

var search = tools.Definition[searchParams]{
	Name: "search", Main: "pattern", Requirement: jobctx.UnlessAutoApproved, Recovery: tools.Repeats,
	Description: "Finds files by glob, and their lines by pattern, as path:line:text. " +
		"It passes over links, binary files, repositories and dependencies.",
	Prepare: func(site tools.Site, p searchParams) (tools.Intent, error) {
		if _, err := regexp.Compile(p.Pattern); err != nil {
			return tools.Intent{}, fmt.Errorf("pattern: %w", err)
		}
		if err := fspath.CheckGlob(cmp.Or(p.Glob, "*")); err != nil {
			return tools.Intent{}, err
		}
		return reading(site, cmp.Or(p.Path, "."))
	},
	Run: func(ctx context.Context, call *tools.Call, p searchParams) (string, error) {
		s := searcher{call: call, glob: cmp.Or(p.Glob, "*"), top: call.Intent().Reads[0]}
		if p.Pattern != "" {
			s.pattern = regexp.MustCompile(p.Pattern) // Prepare has compiled it
		}
		err := filepath.WalkDir(s.top, func(path string, entry fs.DirEntry, err error) error {
			if ctx.Err() != nil || err != nil && path == s.top {
				return cmp.Or(ctx.Err(), err)
			}
			return s.visit(path, entry, err)
		})
		return s.result(), err
	},
}

// A searcher is one call of search.
type searcher struct {
	call      *tools.Call
	top, glob string
	pattern   *regexp.Regexp // nil lists files

	found []string
	// denied counts the files that read_file may not read, and unread those that are too large or cannot be opened.
	denied, unread int
}

func (s *searcher) visit(path string, entry fs.DirEntry, err error) error {
	switch {
	case len(s.found) > maxFound:
		return fs.SkipAll
	case err != nil:
		s.unread++
		return nil
	case entry.IsDir() && path != s.top && fspath.Generated(os.DirFS(filepath.Dir(path)), entry.Name()):
		return fs.SkipDir
	case !entry.Type().IsRegular():
		return nil
	}
	subject := jobctx.PathSubject(s.call.Workspace(), path)
	below := strings.TrimPrefix(path, s.top+"/")
	switch {
	case !fspath.MatchGlob(s.glob, below) && !fspath.MatchGlob(s.glob, subject.Text):
	case !s.call.MayRead(subject, path):
		s.denied++
	case s.pattern == nil:
		s.found = append(s.found, subject.Text)
	default:
		s.scan(path, subject.Text)
	}
	return nil
}

func (s *searcher) scan(path, name string) {
	data, info, err := realpath.Read(path, maxFile)
	if err != nil || info.Size() > maxFile {
		s.unread++
		return
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return
	}
	number := 0
	// Secrets are masked first, or a pattern could spell one out by what it matches.
	for line := range strings.Lines(s.call.Mask(string(data))) {
		number++
		line = strings.TrimRight(line, "\r\n")
		if len(s.found) <= maxFound && s.pattern.MatchString(line) {
			s.found = append(s.found, fmt.Sprintf("%s:%d:%s", name, number, shownLine(line)))
		}
	}
}

func (s *searcher) result() string {
	lines := s.found
	if len(lines) == 0 {
		lines = []string{"nothing was found"}
	}
	if len(lines) > maxFound {
		lines = append(lines[:maxFound], fmt.Sprintf("[there are more than %d; narrow the search]", maxFound))
	}
	if s.denied > 0 {
		lines = append(lines, fmt.Sprintf("[files left out because read_file may not read them: %d]", s.denied))
	}
	if s.unread > 0 {
		lines = append(lines, fmt.Sprintf("[files left out as unreadable or over 10 MiB: %d]", s.unread))
	}
	return strings.Join(lines, "\n") + "\n"
}
