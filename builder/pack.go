package builder

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"time"

	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

// The limits of an artifact, before compression.
const (
	maxBytes     = 32 << 20
	maxFiles     = 5000
	maxOmissions = 200
)

// An entry is a file or a link of an artifact.
type entry struct {
	name       string
	data       []byte
	executable bool
	link       string
}

// pack returns the workspace as a gzipped tar, and completes the report, which is its last file.
func (b *build) pack(ctx context.Context) ([]byte, error) {
	p, err := survey(ctx, b.call.Workspace())
	if err != nil {
		return nil, err
	}
	defer func() { _ = p.root.Close() }()
	r, omitted := &b.report, 0
	omit := func(name, why string) {
		if omitted++; omitted <= maxOmissions {
			r.LeftOut = append(r.LeftOut, Omission{b.call.Mask(name), why})
		}
	}
	for _, dir := range p.skipped {
		omit(dir+"/", "it holds a repository, dependencies or a cache, or cannot be read")
	}
	var entries []entry
	room := int64(maxBytes)
	for _, name := range b.changedFirst(p) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		if len(entries) == maxFiles {
			omit(name, "an artifact holds at most 5,000 files")
		} else if e, why := b.take(p, name, room); why != "" {
			omit(name, why)
		} else {
			entries, room = append(entries, e), room-int64(len(e.data))
			r.Files = append(r.Files, File{name, int64(len(e.data))})
		}
	}
	if omitted > maxOmissions {
		r.LeftOut = append(r.LeftOut, Omission{"…", fmt.Sprintf("%d more", omitted-maxOmissions)})
	}
	if p.cut {
		r.LeftOut = append(r.LeftOut, Omission{"…", "the workspace has more than 100,000 files, and the rest were not looked at"})
	}
	r.Summary, r.Language, r.Model = b.call.Mask(r.Summary), b.call.Mask(r.Language), b.call.Mask(r.Model)
	for i := range r.Checks {
		r.Checks[i].Command = b.call.Mask(r.Checks[i].Command)
	}
	report, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return nil, err
	}
	return archive(append(entries, entry{name: ReportFile, data: append(report, '\n')}))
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
func (b *build) take(p *project, name string, room int64) (e entry, why string) {
	e.name = name
	info, err := p.root.Lstat(name)
	switch {
	case err != nil:
		return e, "it cannot be read"
	case !extractable(name) || name == ReportFile:
		return e, "its name is reserved"
	case info.Mode().Type() == fs.ModeSymlink:
		workspace := b.call.Workspace()
		target, err := filepath.EvalSymlinks(filepath.Join(workspace, name))
		if err == nil && fspath.Within(workspace, target) {
			e.link, _ = filepath.Rel(filepath.Join(workspace, path.Dir(name)), target) // both are absolute
		}
		if e.link == "" {
			return e, "it is a link that is broken or leaves the workspace"
		}
	case info.Size() > room:
		return e, "an artifact holds at most 32 MiB"
	default:
		if e.data, err = p.read(name, info.Size()); err != nil {
			return e, "it cannot be read"
		}
		e.executable = info.Mode()&0o100 != 0
	}
	// Whoever can read the job can fetch the artifact, so it holds only what the job could have shown them:
	// what read_file may read, and the model's own text, which is in the journal already.
	read, _ := json.Marshal(map[string]string{"path": name}) // a string always encodes
	if v := b.call.Gate().Explain(tools.Request{Tool: "read_file", Params: read}); v.Action != jobctx.Allow && b.written[name] != sha256.Sum256(e.data) {
		return e, fmt.Sprintf("the %s layer does not let read_file read it", v.Layer)
	}
	for _, text := range []string{name, e.link, string(e.data)} {
		if b.call.Mask(text) != text {
			return e, "it holds the value of a secret"
		}
	}
	return e, ""
}

func archive(entries []entry) ([]byte, error) {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	w := tar.NewWriter(zipped)
	for _, e := range entries {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: e.name, Size: int64(len(e.data)), Mode: 0o644}
		if e.link != "" {
			header.Typeflag, header.Linkname = tar.TypeSymlink, e.link
		} else if e.executable {
			header.Mode = 0o755
		}
		err := w.WriteHeader(header)
		if err == nil {
			_, err = w.Write(e.data)
		}
		if err != nil {
			return nil, fmt.Errorf("pack %s: %w", e.name, err)
		}
	}
	err := errors.Join(w.Close(), zipped.Close())
	return out.Bytes(), err
}
