package scheduler

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/resource"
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
	root := s.store.Location().Scratches()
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

// pruneHomes removes this machine's sandbox homes that no job has used for as long as jobs are kept,
// unless a stored routine or an unfinished job would use them again.
func (s *Scheduler) pruneHomes(ctx context.Context) (time.Duration, error) {
	location, wait := s.store.Location(), min(pruneEvery, s.opts.Keep)
	entries, err := os.ReadDir(location.Caches())
	if errors.Is(err, fs.ErrNotExist) {
		return wait, nil
	}
	unused := map[string]bool{}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > s.opts.Keep {
			unused[filepath.Join(location.Caches(), entry.Name())] = true
		}
	}
	if err != nil || len(unused) == 0 {
		return wait, err
	}
	routines, err := s.store.Routines(ctx)
	if err != nil {
		return wait, err
	}
	for _, r := range routines {
		if r.Paused != resource.Removed {
			delete(unused, location.Home(r.Name, r.File))
		}
	}
	for _, state := range []jobctx.State{jobctx.Queued, jobctx.Running, jobctx.Waiting} {
		for filter := (resource.JobFilter{State: state, Limit: page}); len(unused) > 0; {
			jobs, err := s.store.Jobs(ctx, filter)
			if err != nil {
				return wait, err
			}
			if len(jobs) == 0 {
				break
			}
			for _, job := range jobs {
				delete(unused, location.Home(job.Routine, job.Plan.File))
				filter.Before = job.ID
			}
		}
	}
	for home := range unused {
		err = errors.Join(err, removeTree(home))
	}
	return wait, err
}
