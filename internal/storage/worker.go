package storage

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"gorm.io/gorm"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// LeaseTime is how long after a worker's last heartbeat its jobs may be given to another.
const LeaseTime = 6 * time.Second

// NewWorker returns a worker on this machine with a fresh id. Its first heartbeat stores it.
func (s *Store) NewWorker(name string) resource.Worker {
	return resource.Worker{ID: jobctx.WorkerID(newID()), Name: name, Machine: s.machine, StartedAt: s.Now()}
}

func (s *Store) isAlive() string {
	return fmt.Sprintf("(NOT gone AND heartbeat > %s - %d)", s.dialect.now, LeaseTime.Milliseconds())
}

// Heartbeat renews a worker's leases, by the database's clock. It covers only
// those jobs that a later call of LeasedJobs still lists.
func (s *Store) Heartbeat(ctx context.Context, w resource.Worker) error {
	body, err := json.Marshal(w)
	if err != nil {
		return err
	}
	err = awaitLock(ctx, func() error {
		return s.write.WithContext(ctx).Exec("INSERT INTO workers VALUES (?, ?, "+s.dialect.now+", FALSE, ?) "+
			"ON CONFLICT (id) DO UPDATE SET heartbeat = excluded.heartbeat, gone = FALSE, body = excluded.body",
			w.ID, w.Machine, blob(body)).Error
	})
	return wrap("renew leases", err)
}

// A LeasedJob is a job that the database counts as running on a worker.
type LeasedJob struct {
	ID    jobctx.JobID
	Fence int64
	// Cancel is set if the job is to stop.
	Cancel jobctx.Reason
}

// LeasedJobs returns a worker's running jobs.
func (s *Store) LeasedJobs(ctx context.Context, worker jobctx.WorkerID) (list []LeasedJob, _ error) {
	err := s.each(ctx, func(rows *sql.Rows) error {
		var job LeasedJob
		err := rows.Scan((*string)(&job.ID), &job.Fence, (*string)(&job.Cancel))
		list = append(list, job)
		return err
	}, "SELECT id, fence, cancel FROM jobs WHERE "+isRunning+" AND session = ?", worker)
	return list, wrap("read leases", err)
}

// ReleaseLease gives back a job that the database counts as a worker's, but that the
// worker is not running: the answer to its claim was lost.
func (s *Store) ReleaseLease(ctx context.Context, h LeasedJob) error {
	return s.transactJob(ctx, h.ID, func(t tx, row *jobRow) error {
		if row.State != jobctx.Running || row.Fence != h.Fence {
			return nil
		}
		return t.reclaim(row, row.ClaimedAt)
	})
}

// Retire marks a worker as gone, and frees at once whatever it still has.
func (s *Store) Retire(ctx context.Context, worker jobctx.WorkerID) error {
	return s.transact(ctx, func(t tx) error {
		if err := t.Exec("UPDATE workers SET gone = TRUE WHERE id = ?", worker).Error; err != nil {
			return err
		}
		return t.release(worker, at(t.now))
	})
}

// Worker returns what a worker said of itself in its last heartbeat.
func (s *Store) Worker(ctx context.Context, id jobctx.WorkerID) (resource.Worker, error) {
	found, err := bodies[resource.Worker](s.reader(ctx).Where("id = ?", id), "workers")
	if len(found) == 0 {
		return resource.Worker{}, cmp.Or(err, refusal.NotFoundf("no worker has the id %q; wait until it is ready", id))
	}
	return found[0], nil
}

// Workers returns the live workers, and those that fell silent within the last hour
// and have not been started again under their name.
func (s *Store) Workers(ctx context.Context) ([]resource.Worker, error) {
	workers, err := scanWorkers(s.reader(ctx).Raw("SELECT heartbeat, body, "+s.isAlive()+" AS alive, "+
		"(SELECT COUNT(*) FROM jobs WHERE "+isRunning+" AND session = workers.id) AS running "+
		"FROM workers WHERE NOT gone AND heartbeat > "+s.dialect.now+" - ? ORDER BY id", time.Hour.Milliseconds()))
	if err != nil {
		return nil, wrap("list workers", err)
	}
	all := slices.Clone(workers)
	return slices.DeleteFunc(workers, func(w resource.Worker) bool {
		return !w.Alive && w.Running == 0 && slices.ContainsFunc(all, func(later resource.Worker) bool {
			return later.ID > w.ID && later.Name == w.Name && later.Machine == w.Machine &&
				later.Foreground == w.Foreground
		})
	}), nil
}

// scanWorkers reads the columns heartbeat and body and, if a query has them, alive and running.
func scanWorkers(query *gorm.DB) ([]resource.Worker, error) {
	var rows []struct {
		Heartbeat millis
		Alive     bool
		Running   int
		Body      []byte
	}
	err := query.Scan(&rows).Error
	workers := make([]resource.Worker, len(rows))
	for i := 0; err == nil && i < len(rows); i++ {
		w, row := &workers[i], rows[i]
		err = json.Unmarshal(row.Body, w)
		w.Heartbeat, w.Alive, w.Running = row.Heartbeat.time(), row.Alive, row.Running
	}
	return workers, err
}
