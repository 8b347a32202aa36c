package builder

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff"
	ignore "github.com/sabhiram/go-gitignore"

	"github.com/remit-run/remit/internal/artifact"
	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/internal/journal"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

const (
	// A snapshot keeps the text of files of up to maxDiffedFile bytes, and maxKeptText in all.
	maxDiffedFile = 256 << 10
	maxKeptText   = 16 << 20
	maxDiff       = 1 << 20

	baselineMemo = "baseline"
)

// A snapshot is a project's files at one time, by name.
type snapshot map[string]version

// A version is one file of a snapshot.
type version struct {
	Digest string `json:"digest"`
	// Text is nil for a file that is binary, or for which there was no room.
	Text *string `json:"text,omitzero"`
	// Compiled is set for a compiled program, and Ignored for a file that the project's .gitignore names.
	Compiled bool `json:"compiled,omitzero"`
	Ignored  bool `json:"ignored,omitzero"`
}

// takeSnapshot keeps up to room bytes of text.
func takeSnapshot(ctx context.Context, workspace string, room int) (snapshot, error) {
	p, err := survey(ctx, workspace)
	if err != nil {
		return nil, err
	}
	defer func() { _ = p.root.Close() }()
	files := snapshot{}
	ignored := ignore.CompileIgnoreLines(strings.Split(p.text(".gitignore"), "\n")...)
	for _, name := range p.files {
		v := version{Digest: p.digest(name), Compiled: p.compiled(name), Ignored: ignored.MatchesPath(name)}
		if room > 0 {
			v.Text = p.diffable(name)
		}
		if v.Text != nil {
			room -= len(*v.Text)
		}
		files[name] = v
	}
	return files, ctx.Err()
}

// digest stands for a file's content and mode, or a link's target. It is empty if they cannot be read.
func (p *project) digest(name string) string {
	if target, err := p.root.Readlink(name); err == nil {
		return "link to " + target
	}
	file, err := p.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return ""
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return ""
	}
	return fmt.Sprintf("%x %o", hash.Sum(nil), info.Mode().Perm())
}

// diffable returns a file's text, or nil if it is a link, binary or long.
func (p *project) diffable(name string) *string {
	info, err := p.root.Lstat(name)
	if err != nil || !info.Mode().IsRegular() || info.Size() > maxDiffedFile {
		return nil
	}
	data, err := fspath.Read(p.root, name, maxDiffedFile)
	if err != nil || !utf8.Valid(data) || slices.Contains(data, 0) {
		return nil
	}
	return new(string(data))
}

// programMagic has the first bytes of a compiled program, on Linux and on macOS.
var programMagic = []string{"\x7fELF", "\xcf\xfa\xed\xfe"}

func (p *project) compiled(name string) bool {
	start, _ := fspath.Read(p.root, name, int64(len(programMagic[0]))) // what cannot be read is no program
	return slices.Contains(programMagic, string(start))
}

// sameWork reports whether a snapshot differs from an earlier one only by what building and testing leave behind:
// compiled programs, and new files that git ignores.
func (s snapshot) sameWork(earlier snapshot) bool {
	for name, now := range s {
		old, existed := earlier[name]
		byProduct := now.Compiled || now.Ignored && !existed
		if !byProduct && (!existed || now.Digest != old.Digest) {
			return false
		}
	}
	for name, old := range earlier {
		if _, exists := s[name]; !exists && !old.Compiled {
			return false
		}
	}
	return earlier != nil
}

// rememberSnapshot keeps a snapshot in the journal, sealed, since the job may have no right to show its files.
func (b *build) rememberSnapshot(ctx context.Context, kind string, room int) (snapshot, error) {
	files, _, err := journal.Remember(ctx, b.call, kind, func(memo *tools.Memo) (snapshot, error) {
		memo.Sealed = true
		return takeSnapshot(ctx, b.call.Workspace(), room)
	})
	return files, err
}

// noteBaseline records the project as the build finds it. A journal that goes on without a baseline gets none.
func (b *build) noteBaseline(ctx context.Context) (err error) {
	if next := b.call.NextMemo(); next == "" || next == baselineMemo {
		b.baseline, err = b.rememberSnapshot(ctx, baselineMemo, maxKeptText)
	}
	return err
}

// unchanged reports whether the model has left the project as it was.
func (b *build) unchanged(ctx context.Context) (bool, error) {
	if b.baseline == nil {
		return false, nil
	}
	same, _, err := journal.Remember(ctx, b.call, "unchanged", func(*tools.Memo) (bool, error) {
		now, err := takeSnapshot(ctx, b.call.Workspace(), 0)
		return now.sameWork(b.baseline) || now.sameWork(b.checked), err
	})
	return same, err
}

// noteCheckOutputs keeps what a check of an unchanged project wrote, such as a lock file, from counting as work.
func (b *build) noteCheckOutputs(ctx context.Context, unchanged bool) (err error) {
	if unchanged {
		b.checked, err = b.rememberSnapshot(ctx, "checked", 0)
	}
	return err
}

// reportChanges gives the report what differs from the baseline, with a diff of the files that the job may show.
func (b *build) reportChanges(p *project) {
	if b.baseline == nil {
		return
	}
	now := map[string]string{}
	for _, name := range p.files {
		now[name] = p.digest(name)
	}
	names := slices.Concat(p.files, slices.Collect(maps.Keys(b.baseline)))
	var diff strings.Builder
	kinds := map[string]artifact.ChangeKind{}
	for _, name := range distinct.Sorted(names) {
		old, existed := b.baseline[name]
		digest, exists := now[name]
		kind, before, after := artifact.Modified, old.Text, new("")
		switch {
		case !existed:
			kind, before = artifact.Added, new("")
		case !exists:
			kind = artifact.Removed
		case digest == old.Digest:
			continue
		}
		if exists {
			after = p.diffable(name)
		}
		kinds[name] = kind
		b.report.Changes = append(b.report.Changes, artifact.Change{Path: b.call.Mask(name), Kind: kind})
		switch {
		case b.readVerdict(name).Action != jobctx.Allow:
			fmt.Fprintf(&diff, "No diff of %s: read_file may not read it\n", name)
		case before == nil || after == nil || diff.Len() > maxDiff:
			fmt.Fprintf(&diff, "No diff of %s: it is binary, or it or the diff is too long\n", name)
		default:
			// Masking comes first, since a diff's marks would break up a secret of several lines.
			diff.WriteString(udiff.Unified("a/"+name, "b/"+name, b.call.Mask(*before), b.call.Mask(*after)))
		}
	}
	b.report.Diff = b.call.Mask(diff.String())
	for i, file := range b.report.Files {
		b.report.Files[i].Change = kinds[file.Path]
	}
}

func (b *build) readVerdict(name string) jobctx.Verdict {
	params, _ := json.Marshal(map[string]string{"path": name}) // a string always encodes
	return b.call.Gate().Explain(tools.Request{Tool: "read_file", Params: params})
}
