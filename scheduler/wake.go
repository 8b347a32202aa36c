package scheduler

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/fsnotify/fsnotify"

	"github.com/remit-run/remit/internal/wakeup"
)

// A wakeFile is a file in the data folder, by which a process tells the others on its
// machine that it has left a job for them to dispatch. It only saves time, since they look anyway.
type wakeFile string

func (s *Scheduler) wakeFile() wakeFile {
	return wakeFile(filepath.Join(s.store.Location().Data, "doorbell"))
}

func (w wakeFile) touch() error {
	f, err := os.OpenFile(string(w), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteAt([]byte("\n"), 0)
	return errors.Join(err, f.Close())
}

func (w wakeFile) signal() { _ = w.touch() }

// listen signals on woken after each write, until ctx ends.
func (w wakeFile) listen(ctx context.Context, woken chan<- struct{}) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	if err = w.touch(); err == nil {
		err = watcher.Add(string(w))
	}
	for err == nil && ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case err = <-watcher.Errors:
			if errors.Is(err, fsnotify.ErrEventOverflow) {
				err = nil // one signal does for many
			}
		case <-watcher.Events:
			wakeup.Send(woken)
		}
	}
	return errors.Join(err, watcher.Close())
}
