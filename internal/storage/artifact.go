package storage

import (
	"context"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

type artifactRow struct {
	Job     string
	Archive []byte
}

func (artifactRow) TableName() string { return "artifacts" }

// Artifact returns the archive that a job, or the one that it retried, saved.
func (s *Store) Artifact(ctx context.Context, id jobctx.JobID) ([]byte, error) {
	job, err := s.Job(ctx, id)
	if err != nil {
		return nil, err
	}
	var rows []artifactRow
	if err := s.reader(ctx).Where("job = ?", job.ID).Find(&rows).Error; err != nil {
		return nil, wrap("read artifact", err)
	}
	if len(rows) > 0 {
		return rows[0].Archive, nil
	}
	if job.Plan.RetryOf != "" {
		return s.Artifact(ctx, job.Plan.RetryOf)
	}
	return nil, refusal.NotFoundf(
		"job %s has no artifact: only a build_software step that has ended leaves one", job.ID)
}

// SaveArtifact stores the job's artifact, an archive, in place of any earlier one.
func (l *Lease) SaveArtifact(ctx context.Context, archive []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.write(ctx, l.nextWrite(), func(t tx) error {
		return t.upsert(&artifactRow{l.row.ID, archive}, []string{"job"}, "archive")
	})
}
