package pages

import (
	"errors"
	"mime"
	"net/http"
	"path"

	"github.com/remit-run/remit/internal/artifact"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/reply"
)

// maxShownFile is the size of the largest file that a page shows. A larger one can be downloaded.
const maxShownFile = 512 << 10

func (s *Pages) openArtifact(v *visit, id jobctx.JobID) (*artifact.Artifact, error) {
	archive, err := s.service.Artifact(v.ctx, v.Caller, id)
	if err != nil {
		return nil, err
	}
	return artifact.Open(archive)
}

// buildReport returns nil if the build was stopped before it left one.
func (s *Pages) buildReport(v *visit, id jobctx.JobID) (*artifact.Report, error) {
	built, err := s.openArtifact(v, id)
	if errors.Is(err, refusal.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return &built.Report, nil
}

func (s *Pages) download(v *visit) error {
	archive, err := s.service.Artifact(v.ctx, v.Caller, jobID(v))
	if err == nil {
		attach(v, "build-"+string(jobID(v))+".tar.gz", "application/gzip", archive)
	}
	return err
}

// attach sends a file for the browser to save. A model wrote it, so it must never be rendered.
func attach(v *visit, name, mediaType string, data []byte) {
	v.w.Header().Set("Content-Type", mediaType)
	v.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	_, _ = v.w.Write(data) // the visitor may have gone
}

type filePage struct {
	artifact.Entry
	Job jobctx.JobID
	// Text is the file's, unless it is Unshowable: too large, or no text.
	Text       string
	Unshowable bool
}

func (s *Pages) builtFile(v *visit) error {
	built, err := s.openArtifact(v, jobID(v))
	if err != nil {
		return err
	}
	query := v.r.URL.Query()
	entry, found := built.Entry(query.Get("path"))
	if !found {
		return reply.Refuse(http.StatusNotFound, "the build has no file %.200q; its job's page lists them",
			query.Get("path"))
	}
	if query.Has("download") {
		attach(v, path.Base(entry.Name), "application/octet-stream", entry.Data)
		return nil
	}
	page := filePage{Entry: entry, Job: jobID(v)}
	if page.Unshowable = len(entry.Data) > maxShownFile || !reply.IsText(string(entry.Data)); !page.Unshowable {
		page.Text = string(entry.Data)
	}
	return show(s, v, "file", frame[filePage]{Title: entry.Name, Tab: "/jobs", Data: page})
}
