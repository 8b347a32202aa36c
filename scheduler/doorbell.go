package scheduler

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"github.com/fsnotify/fsnotify"
)

// A doorbell is a file in the data folder, by which a process tells the others on its
// machine that it has left a job for them to dispatch. It only saves time, since they look anyway.
type doorbell string

func (s *Scheduler) doorbell() doorbell {
	return doorbell(filepath.Join(s.store.Location().Data, "doorbell"))
}

func (d doorbell) touch() error {
	f, err := os.OpenFile(string(d), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = f.WriteAt([]byte("\n"), 0)
	return errors.Join(err, f.Close())
}

func (d doorbell) ring() { _ = d.touch() }

// listen signals on rung after each ring, until ctx ends.
func (d doorbell) listen(ctx context.Context, rung chan<- struct{}) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	if err = d.touch(); err == nil {
		err = watcher.Add(string(d))
	}
	for err == nil && ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case err = <-watcher.Errors:
			if errors.Is(err, fsnotify.ErrEventOverflow) {
				err = nil // one ring does for many
			}
		case <-watcher.Events:
			select {
			case rung <- struct{}{}:
			default:
			}
		}
	}
	return errors.Join(err, watcher.Close())
}
