package builder

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"time"

	"github.com/remit-run/remit/internal/artifact"
	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/jobctx"
)

// The most files that an artifact holds, and that its report names as left out.
const (
	maxFiles     = 5000
	maxOmissions = 200
)

// pack returns the workspace as an artifact, and completes the report that goes into it.
func (b *build) pack(ctx context.Context) ([]byte, error) {
	p, err := survey(ctx, b.call.Workspace())
	if err != nil {
		return nil, err
	}
	defer func() { _ = p.root.Close() }()
	r, omitted := &b.report, 0
	omit := func(name, why string) {
		omitted++
		if omitted <= maxOmissions {
			r.LeftOut = append(r.LeftOut, artifact.Omission{Path: b.call.Mask(name), Why: why})
		}
	}
	for _, dir := range p.skipped {
		omit(dir+"/", "it holds a repository, dependencies or a cache, or cannot be read")
	}
	var entries []artifact.Entry
	room := int64(artifact.MaxBytes)
	for _, name := range b.changedFirst(p) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if len(entries) == maxFiles {
			omit(name, "an artifact holds at most 5,000 files")
		} else if e, why := b.take(p, name, room); why != "" {
			omit(name, why)
		} else {
			entries, room = append(entries, e), room-int64(len(e.Data))
			r.Files = append(r.Files, artifact.File{Path: name, Size: int64(len(e.Data))})
		}
	}
	if omitted > maxOmissions {
		r.LeftOut = append(r.LeftOut, artifact.Omission{Path: "…", Why: fmt.Sprintf("%d more", omitted-maxOmissions)})
	}
	if p.cut {
		r.LeftOut = append(r.LeftOut, artifact.Omission{
			Path: "…", Why: "the workspace has more than 100,000 files, and the rest were not looked at",
		})
	}
	b.reportChanges(p)
	r.Summary, r.Language, r.Model = b.call.Mask(r.Summary), b.call.Mask(r.Language), b.call.Mask(r.Model)
	for i := range r.Checks {
		r.Checks[i].Command = b.call.Mask(r.Checks[i].Command)
	}
	return artifact.Pack(entries, *r)
}

// changedFirst orders a project's files so that in a large one it is not the build's own that miss the limits.
func (b *build) changedFirst(p *project) []string {
	var changed, others []string
	for _, name := range p.files {
		if info, err := p.root.Lstat(name); err == nil && info.ModTime().After(b.began.Add(-time.Second)) {
			changed = append(changed, name)
		} else {
			others = append(others, name)
		}
	}
	return append(changed, others...)
}

// take reads a file for the artifact, or says why it stays out.
func (b *build) take(p *project, name string, room int64) (e artifact.Entry, why string) {
	e.Name = name
	info, err := p.root.Lstat(name)
	switch {
	case err != nil:
		return e, "it cannot be read"
	case !artifact.Extractable(name) || name == artifact.ReportFile:
		return e, "its name is reserved"
	case info.Mode().Type() == fs.ModeSymlink:
		workspace := b.call.Workspace()
		target, err := filepath.EvalSymlinks(filepath.Join(workspace, name))
		if err == nil && fspath.Within(workspace, target) {
			e.Link, _ = filepath.Rel(filepath.Join(workspace, path.Dir(name)), target) // both are absolute
		}
		if e.Link == "" {
			return e, "it is a link that is broken or leaves the workspace"
		}
	case info.Size() > room:
		return e, "an artifact holds at most 32 MiB"
	default:
		if e.Data, err = fspath.Read(p.root, name, info.Size()); err != nil {
			return e, "it cannot be read"
		}
		e.Executable = info.Mode()&0o100 != 0
	}
	// Whoever can read the job can fetch the artifact, so it holds only what the job could have shown them:
	// what read_file may read, and the model's own text, which is in the journal already.
	if v := b.readVerdict(name); v.Action != jobctx.Allow && b.written[name] != sha256.Sum256(e.Data) {
		return e, fmt.Sprintf("the %s layer does not let read_file read it", v.Layer)
	}
	for _, text := range []string{name, e.Link, string(e.Data)} {
		if b.call.Mask(text) != text {
			return e, "it holds the value of a secret"
		}
	}
	return e, ""
}
