package scheduler

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/remit-run/remit/jobctx"
)

const (
	pruneEvery = 10 * time.Minute
	// prunePause leaves the writer to live jobs between two small batches.
	prunePause = 20 * time.Millisecond
)

func (s *Scheduler) pruneJobs(ctx context.Context) (time.Duration, error) {
	more, err := s.store.Prune(ctx, s.store.Now().Add(-s.opts.Keep))
	if more {
		s.pruned = true
		return prunePause, err
	}
	if s.pruned {
		s.pruned = false
		_, scratchErr := s.pruneScratch(ctx)
		err = errors.Join(err, scratchErr)
	}
	return min(pruneEvery, s.opts.Keep), err
}

// pruneScratch removes this machine's scratch folders whose jobs have been pruned.
func (s *Scheduler) pruneScratch(ctx context.Context) (time.Duration, error) {
	root := s.store.Site().Scratches()
	entries, err := os.ReadDir(root)
	if errors.Is(err, fs.ErrNotExist) {
		return pruneEvery, nil
	}
	for some := range slices.Chunk(entries, page/4) {
		ids := make([]jobctx.JobID, len(some))
		for i, entry := range some {
			ids[i] = jobctx.JobID(entry.Name())
		}
		unused, queryErr := s.store.Unused(ctx, ids)
		if queryErr != nil {
			return pruneEvery, queryErr
		}
		for _, id := range unused {
			err = errors.Join(err, removeTree(filepath.Join(root, string(id))))
		}
	}
	return pruneEvery, err
}

// removeTree also removes folders that a job made read-only, as Go's module cache is.
func removeTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what is still in the way
		}
		return nil
	})
	return os.RemoveAll(dir)
}
