// Package folder keeps stored routines in step with the files of a routines folder.
package folder

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/lint"
	"github.com/remit-run/remit/internal/routinedir"
	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

const (
	// An editor saves in several steps, so a folder is read once it has been quiet for a moment.
	folderQuiet = 150 * time.Millisecond
	// Links and network file systems change without notice, so it is also read now and then.
	folderEvery = 30 * time.Second
	folderRetry = 2 * time.Second
)

// A Folder is one that a server follows.
type Folder struct {
	store  *storage.Store
	log    *slog.Logger
	dir    string
	except []string // the server's own files, which are no routines
	known  []tools.Info
	files  map[string]loaded
	synced bool
	// protected is set once no live worker's jobs can write there. Exposures are the times when some could.
	protected bool
	exposures []storage.Exposure
	renewed   time.Time
	nested    map[string]bool // the routines in sub-folders that the log has named
}

// loaded is a file as it was last read.
type loaded struct {
	info    fs.FileInfo
	bases   []fs.FileInfo // of the routine's Bases
	routine jobctx.Routine
	err     error
}

// Load applies a folder now, so that no slot fires from an outdated routine. The files in except are no routines.
func Load(
	ctx context.Context, st *storage.Store, log *slog.Logger, dir string, known []tools.Info, except []string,
) (*Folder, error) {
	f := &Folder{store: st, log: log, dir: dir, known: known, except: except}
	if err := st.NoteFolder(ctx, dir); err != nil {
		return nil, err
	}
	// An idle worker needs a second. One with a step under way that can write there needs as long as the step.
	start, cancel := context.WithTimeout(ctx, protectionPatience)
	defer cancel()
	err := f.awaitProtection(start, false)
	if errors.Is(err, context.DeadlineExceeded) {
		return f, nil // Follow goes on waiting
	}
	if err != nil {
		return nil, err
	}
	return f, f.sync(ctx)
}

// Follow applies changes to the folder until ctx ends.
func (f *Folder) Follow(ctx context.Context) {
	for !f.protected {
		if err := f.awaitProtection(ctx, true); ctx.Err() != nil {
			return
		} else if err != nil {
			f.log.Error("cannot tell whether workers protect the routines folder", "error", err)
			time.Sleep(folderRetry)
		}
	}
	every := folderEvery
	var events <-chan fsnotify.Event
	var faults <-chan error
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		defer func() { _ = watcher.Close() }()
		events, faults = watcher.Events, watcher.Errors
	} else {
		f.log.Warn("cannot watch the routines folder; reading it every few seconds instead", "error", err)
		every = folderRetry
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	for pending, failing := true, false; ; {
		select {
		case <-ctx.Done():
			return
		case <-events:
		case err := <-faults:
			f.log.Debug("changes may have gone unnoticed; reading the folder", "error", err)
		case <-timer.C:
			wait := every
			if watcher != nil && watcher.Add(f.dir) != nil { // again each time, since the folder may have been replaced
				wait = folderRetry
			}
			err := f.sync(ctx)
			if err != nil && !failing && ctx.Err() == nil {
				f.log.Error("cannot load the routines folder; its routines stay as they are", "error", err)
			}
			failing = err != nil
			if failing {
				wait = folderRetry
			}
			pending = false
			timer.Reset(wait)
			continue
		}
		if !pending {
			pending = true
			timer.Reset(folderQuiet)
		}
	}
}

// load reads a file, unless a job may have written it.
func (f *Folder) load(path string) (jobctx.Routine, error) {
	if err := f.checkExposure(path); err != nil {
		return jobctx.Routine{}, err
	}
	r, err := config.LoadRoutine(path, f.known)
	for i := 0; err == nil && i < len(r.Bases); i++ {
		err = f.checkExposure(r.Bases[i])
	}
	return r, err
}

// stale reports whether a file, or one that it extends, has changed since it was read.
// One that did not load is tried again whenever any other changes, since that may be its base.
func (l *loaded) stale(info fs.FileInfo, othersChanged bool) bool {
	return !sameFile(l.info, info) || l.err != nil && othersChanged ||
		!slices.EqualFunc(l.bases, statAll(l.routine.Bases), sameFile)
}

func statAll(paths []string) []fs.FileInfo {
	infos := make([]fs.FileInfo, len(paths))
	for i, path := range paths {
		infos[i], _ = os.Stat(path) // loading it reports a file that cannot be read
	}
	return infos
}

// report logs what is wrong with a file that has just been read.
func (f *Folder) report(path string, file loaded) {
	if file.err != nil {
		f.log.Error("a routine's file is invalid; its last good version, if any, keeps running", "error", file.err)
		return
	}
	for _, warning := range lint.Routine(file.routine) {
		f.log.Warn(warning, "file", path)
	}
	for _, base := range file.routine.Bases {
		if filepath.Dir(base) != filepath.Dir(file.routine.File) {
			f.log.Warn("a job that may write this base could change the routine; keep it in the routines folder itself",
				"file", path, "base", base)
		}
	}
}

// renew tells the workers, now and then, that the folder is still followed, and looks into its sub-folders.
func (f *Folder) renew(ctx context.Context) error {
	if time.Since(f.renewed) < folderEvery/2 {
		return nil
	}
	f.renewed = time.Now()
	named := f.nested
	f.nested = map[string]bool{}
	for _, path := range lint.Nested(f.dir, f.known) {
		f.nested[path] = true
		if !named[path] && !basesIn(f.files)[path] {
			f.log.Warn(lint.NestedWarning, "file", path)
		}
	}
	return f.store.RenewFolder(ctx, f.dir)
}

// sync reads the files that have changed, and stores the result if any has.
func (f *Folder) sync(ctx context.Context) error {
	if err := f.renew(ctx); err != nil {
		return err
	}
	paths, err := routinedir.List(f.dir, f.except...)
	if err != nil {
		return err
	}
	files, infos := make(map[string]loaded, len(paths)), statAll(paths)
	changed := !slices.EqualFunc(paths, infos, func(path string, info fs.FileInfo) bool {
		return sameFile(f.files[path].info, info)
	})
	var read []string
	for i, path := range paths {
		file, was := f.files[path]
		if !was || file.stale(infos[i], changed) || errors.Is(file.err, errExposed) && f.checkExposure(path) == nil {
			before := file.err
			file.info, f.synced = infos[i], false
			file.routine, file.err = f.load(path)
			file.bases = statAll(file.routine.Bases)
			if before == nil || file.err == nil || before.Error() != file.err.Error() {
				read = append(read, path)
			}
		}
		files[path] = file
	}
	bases := basesIn(files)
	for _, path := range read {
		if !bases[path] || files[path].err == nil {
			f.report(path, files[path])
		}
	}
	if f.synced && len(files) == len(f.files) {
		return nil
	}
	f.files, f.synced = files, false
	valid, broken, err := f.sort(ctx)
	if err == nil {
		err = routines.Sync(ctx, f.store, f.dir, valid, broken)
	}
	f.synced = err == nil
	if f.synced {
		f.log.Info("routines loaded", "folder", f.dir, "routines", len(valid), "invalid", len(broken))
	}
	return err
}

// basesIn returns the files that some routine extends. Those need not be routines themselves.
func basesIn(files map[string]loaded) map[string]bool {
	bases := map[string]bool{}
	for _, file := range files {
		for _, base := range file.routine.Bases {
			bases[base] = true
		}
	}
	return bases
}

func sameFile(a, b fs.FileInfo) bool {
	if a == nil || b == nil {
		return a == b
	}
	return os.SameFile(a, b) && a.ModTime().Equal(b.ModTime()) && a.Size() == b.Size() && a.Mode() == b.Mode()
}

// sort splits the files into routines and faults. Of two files with one name, the one that has it keeps it.
func (f *Folder) sort(ctx context.Context) (routines []jobctx.Routine, broken map[string]error, err error) {
	broken = map[string]error{}
	byName, bases := map[string]jobctx.Routine{}, basesIn(f.files)
	for _, path := range slices.Sorted(maps.Keys(f.files)) {
		r := f.files[path].routine
		if err := f.files[path].err; err != nil {
			if !bases[path] {
				broken[path] = err
			}
			continue
		}
		if other, taken := byName[r.Name]; taken {
			stored, err := f.store.Routines(ctx, r.Name)
			if err != nil {
				return nil, nil, err
			}
			if len(stored) == 0 || stored[0].File != r.File {
				r, other = other, r
			}
			broken[other.File] = fmt.Errorf("%s: the name %q is taken by %s; give it another `name`",
				other.File, r.Name, r.File)
			f.log.Error("a routine's file is left out", "error", broken[other.File])
		}
		byName[r.Name] = r
	}
	return slices.Collect(maps.Values(byName)), broken, nil
}
