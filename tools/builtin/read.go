package builtin

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"unicode"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/tools/internal/realpath"
)

// maxFile is the most of a file or a response that a tool takes in.
const maxFile = 10 << 20

// locate returns the real path that a file tool's parameter names. As in scopes, ~ is the user's home.
func locate(site tools.Site, path string) (string, error) {
	if path == "~" || strings.HasPrefix(path, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("~ cannot be expanded (%w): write the whole path", err)
		}
		path = home + path[1:]
	}
	return realpath.Resolve(site.Workspace, path)
}

func reading(site tools.Site, path string) (tools.Intent, error) {
	real, err := locate(site, path)
	return tools.Intent{
		Subjects: []jobctx.Subject{jobctx.PathSubject(site.Workspace, real)}, Reads: []string{real},
		Targets: func() tools.Targets { return tools.Targets{Files: []string{real}} },
	}, err
}

type readParams struct {
	Path   string `json:"path" jsonschema:"The file, relative to the workspace or absolute."`
	Offset int    `json:"offset,omitempty" jsonschema:"The first line to return, counting from 1."`
	Limit  int    `json:"limit,omitempty" jsonschema:"The most lines to return."`
}

var readFile = tools.Definition[readParams]{
	Name: "read_file", Main: "path", Requirement: jobctx.UnlessAutoApproved, Recovery: tools.Repeats,
	Description: "Returns a text file. Past 50 KiB the middle is cut: read that with offset and limit.",
	Prepare:     func(site tools.Site, p readParams) (tools.Intent, error) { return reading(site, p.Path) },
	Run: func(ctx context.Context, call *tools.Call, p readParams) (string, error) {
		f, info, err := realpath.Open(call.Intent().Reads[0])
		if err != nil {
			return "", err
		}
		defer func() { _ = f.Close() }()
		r := bufio.NewReader(f)
		if head, _ := r.Peek(r.Size()); bytes.IndexByte(head, 0) >= 0 { // a read error comes again below
			return "", fmt.Errorf("%s is not text (%d bytes); use the shell for binary files", p.Path, info.Size())
		}
		var text strings.Builder
		first := max(p.Offset, 1)
		for line := 1; ctx.Err() == nil && (p.Limit <= 0 || line-first < p.Limit); {
			piece, err := r.ReadSlice('\n')
			if line >= first {
				text.Write(piece)
			}
			switch {
			case text.Len() > maxFile:
				return "", fmt.Errorf("%s has more than 10 MiB; read a part with offset and limit", p.Path)
			case err == nil:
				line++
			case errors.Is(err, io.EOF):
				return forReader(call, text.String(), first), nil
			case !errors.Is(err, bufio.ErrBufferFull):
				return "", err
			}
		}
		return forReader(call, text.String(), first), ctx.Err()
	},
}

// shownEnd is how much of each end of a long file a model gets. Both fit in one result.
const shownEnd = 24 << 10

// forReader cuts the middle out of long text for a model, and says which lines those are.
// First is the first line's number.
func forReader(call *tools.Call, text string, first int) string {
	if !call.ByModel() || len(text) <= 2*shownEnd {
		return text
	}
	text = call.Mask(text) // before the cut, since half a secret would not be recognised
	if len(text) <= 2*shownEnd {
		return text
	}
	head := text[:strings.LastIndexByte(text[:shownEnd], '\n')+1]
	_, tail, _ := strings.Cut(text[len(text)-shownEnd:], "\n")
	if head == "" {
		return text // its lines are too long to cut between, so the gate cuts by bytes
	}
	from := first + strings.Count(head, "\n")
	to := first + strings.Count(text[:len(text)-len(tail)-1], "\n")
	return fmt.Sprintf("%s[… lines %d to %d are cut; read them with offset: %[2]d and a limit …]\n%[4]s",
		head, from, to, tail)
}

type listParams struct {
	Path string `json:"path,omitempty" jsonschema:"The folder, relative to the workspace or absolute. The default is the workspace."`
}

var listDir = tools.Definition[listParams]{
	Name: "list_dir", Main: "path", Requirement: jobctx.UnlessAutoApproved, Recovery: tools.Repeats,
	Description: "Lists a folder, one name on each line. Folders end in a slash.",
	Prepare: func(site tools.Site, p listParams) (tools.Intent, error) {
		return reading(site, cmp.Or(p.Path, "."))
	},
	Run: func(_ context.Context, call *tools.Call, _ listParams) (string, error) {
		dir, err := realpath.OpenDir(call.Intent().Reads[0], false)
		if err != nil {
			return "", err
		}
		defer func() { _ = dir.Close() }()
		entries, err := fs.ReadDir(dir.FS(), ".")
		var text strings.Builder
		for _, entry := range entries {
			name := entry.Name()
			if strings.ContainsFunc(name, unicode.IsControl) {
				name = strconv.Quote(name)
			}
			if entry.IsDir() {
				name += "/"
			}
			text.WriteString(name + "\n")
		}
		return text.String(), err
	},
}
