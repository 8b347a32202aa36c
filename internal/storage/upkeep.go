package storage

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

// Prune deletes one small batch of the jobs that ended before a time, with all
// that belongs to them, and other records that have run out. It reports whether more may be left.
func (s *Store) Prune(ctx context.Context, before time.Time) (more bool, err error) {
	var ids []string
	// Ids follow creation, so old jobs come first, and the search stops at the first young one.
	err = s.read.WithContext(ctx).Raw("SELECT id FROM (SELECT id, ended_at FROM jobs WHERE ended_at > 0 ORDER BY id LIMIT ?) AS oldest "+
		"WHERE ended_at < ? LIMIT ?", 64*maxRows, at(before), maxRows).Scan(&ids).Error
	if err != nil {
		return false, fmt.Errorf("prune jobs: %w", err)
	}
	err = s.transact(ctx, func(t tx) error {
		if len(ids) == 0 {
			return errors.Join(
				t.Exec("DELETE FROM grants WHERE expires_at < ?", at(t.now)).Error,
				t.Exec("DELETE FROM notices WHERE created_at < ?", at(before)).Error,
				t.Exec("DELETE FROM workers WHERE heartbeat < "+s.dialect.now+" - ? AND id NOT IN "+
					"(SELECT session FROM jobs WHERE "+isRunning+" UNION SELECT holder FROM jobs WHERE "+isLive+")", workerMemory.Milliseconds()).Error)
		}
		for _, from := range []string{"journal WHERE job", "approvals WHERE job", "artifacts WHERE job", "jobs WHERE id"} {
			if err := in(t.sql("DELETE FROM "+from), ids).exec(); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return false, fmt.Errorf("prune jobs: %w", err)
	}
	return len(ids) > 0, nil
}

// workerMemory is how long a silent worker's record is kept.
const workerMemory = 30 * 24 * time.Hour

// Unused returns those of the named scratch folders that no stored job works in.
func (s *Store) Unused(ctx context.Context, folders []jobctx.JobID) ([]jobctx.JobID, error) {
	var used []jobctx.JobID
	err := s.read.WithContext(ctx).Raw("SELECT id FROM jobs WHERE id IN ? UNION SELECT scratch FROM jobs WHERE scratch <> '' AND scratch IN ?",
		folders, folders).Scan(&used).Error
	if err != nil {
		return nil, fmt.Errorf("find unused scratch folders: %w", err)
	}
	return slices.DeleteFunc(slices.Clone(folders), func(id jobctx.JobID) bool { return slices.Contains(used, id) }), nil
}

// Artifact returns the archive that a job, or the one that it retried, saved.
func (s *Store) Artifact(ctx context.Context, id jobctx.JobID) ([]byte, error) {
	job, err := s.Job(ctx, id)
	if err != nil {
		return nil, err
	}
	var rows []struct{ Archive []byte }
	if err := s.read.WithContext(ctx).Table("artifacts").Where("job = ?", job.ID).Find(&rows).Error; err != nil {
		return nil, fmt.Errorf("read artifact: %w", err)
	}
	if len(rows) > 0 {
		return rows[0].Archive, nil
	}
	if job.Plan.RetryOf != "" {
		return s.Artifact(ctx, job.Plan.RetryOf)
	}
	return nil, refusal.NotFound(fmt.Sprintf("job %s has no artifact: only a build_software step that has ended leaves one", job.ID))
}

// Backup writes a consistent copy of a SQLite database, which may be in use, to a new file.
func (s *Store) Backup(ctx context.Context, path string) error {
	if s.dialect.postgres {
		return errors.New("backup copies SQLite only; use pg_dump for PostgreSQL")
	}
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return fmt.Errorf("%w; name a new file in a folder that exists", err)
	}
	if err := errors.Join(s.write.WithContext(ctx).Exec("VACUUM INTO ?", path).Error, f.Sync(), f.Close()); err != nil {
		return errors.Join(fmt.Errorf("back up to %s: %w", path, err), os.Remove(path))
	}
	return nil
}
