package folder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/wakeup"
)

const (
	// protectionPatience is how long serve's start waits for other workers to protect its routines folder.
	protectionPatience = 5 * time.Second
	protectionPoll     = 100 * time.Millisecond
	// fileClockLag is how far the time that the kernel gives a file may be behind the clock.
	fileClockLag = 10 * time.Millisecond
)

var errExposed = errors.New("it changed while some worker's jobs could still write to the routines folder")

// awaitProtection waits until every live worker keeps its jobs out of the folder.
// A job that could write a routine could give itself any context.
func (f *Folder) awaitProtection(ctx context.Context, waited bool) error {
	for warned := !waited; ; waited = true {
		workers, err := f.store.Workers(ctx)
		if err != nil {
			return errors.Join(ctx.Err(), err)
		}
		var lagging []string
		for _, w := range workers {
			if w.Alive && !slices.Contains(w.Protects, f.dir) {
				lagging = append(lagging, w.Name)
			}
		}
		if len(lagging) == 0 {
			f.exposures, err = f.store.EndExposure(ctx, f.dir, waited)
			f.protected = err == nil
			time.Sleep(2 * fileClockLag) // so that a file written from now on is dated after the exposure
			return err
		}
		if !warned {
			warned = true
			f.log.Warn("no file of the routines folder is applied until these workers' steps that can write "+
				"there have ended; "+
				"stored routines run meanwhile", "folder", f.dir, "workers", lagging)
			problem := resource.FileProblem{Path: f.dir,
				Problem: "no file here is applied until the steps that can write here " +
					"have ended on these workers; wait, or cancel their jobs: " + strings.Join(lagging, ", ")}
			if err := f.store.SetFileProblems(ctx, f.dir, []resource.FileProblem{problem}); err != nil {
				return err
			}
		}
		if err := f.renew(ctx); err != nil {
			return errors.Join(ctx.Err(), err)
		}
		if !wakeup.Sleep(ctx, protectionPoll) {
			return ctx.Err()
		}
	}
}

// checkExposure refuses a file that a job may have written. It goes by the time of the file's last change
// of status, which no job can set back.
func (f *Folder) checkExposure(path string) error {
	if len(f.exposures) == 0 {
		return nil
	}
	for _, stat := range []func(string, *unix.Stat_t) error{unix.Lstat, unix.Stat} {
		var info unix.Stat_t
		if stat(path, &info) != nil {
			continue // loading it says what is wrong
		}
		changed := time.Unix(info.Ctim.Unix())
		for _, e := range f.exposures {
			if !changed.Before(e.From) && changed.Before(e.Until) {
				return fmt.Errorf("%s: %w; read it, and if it is yours, run `touch -h` on it", path, errExposed)
			}
		}
	}
	return nil
}
