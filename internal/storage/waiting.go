package storage

import (
	"context"
	"strings"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// A Wait says what a live job that is not running waits for. The zero value means a person, its turn or a slot.
type Wait struct {
	// Children counts those that have yet to end. Stopping is set if the job ends once they have.
	Children int
	Stopping bool
	// Until is the end of a wait or, for a queued job, of a backoff.
	Until time.Time
	// Lock is one that the job has yet to get, and Holder the job that has it, if any.
	Lock   string
	Holder jobctx.Caller
	// Width is set if the job is in line, because its parent runs only so many children at once.
	Width int
}

// WaitOf returns what a job waits for.
func (s *Store) WaitOf(ctx context.Context, id jobctx.JobID) (w Wait, _ error) {
	db := s.reader(ctx)
	row, err := loadJob(db, id, "")
	if err != nil {
		return w, err
	}
	switch {
	case row.Awaits == awaitsChildren:
		w.Stopping = row.Ending != ""
		err = db.Raw("SELECT COUNT(*) FROM jobs WHERE parent = ? AND "+isLiveChild, id).Scan(&w.Children).Error
	case row.Dispatch == locked:
		w.Lock, _, _ = strings.Cut(row.LockName, "/")
		err = db.Raw("SELECT id AS job, routine FROM jobs WHERE lock_name = ? AND "+holdsLock, row.LockName).
			Scan(&w.Holder).Error
	case row.Dispatch == inLine:
		err = db.Raw("SELECT width FROM jobs WHERE id = ?", row.Parent).Scan(&w.Width).Error
	case row.ReadyAt > at(s.Now()):
		w.Until = row.ReadyAt.time()
	}
	return w, err
}
