package worker

import (
	"context"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

// A jobStore is what a worker uses of the database. It writes to a job only through the lease that Claim returns.
type jobStore interface {
	execution.Secrets
	execution.Memory
	execution.ToolLister
	execution.ToolStore
	familyStore
	Location() resource.Location
	Folders(ctx context.Context) ([]storage.Folder, error)

	Heartbeat(ctx context.Context, self resource.Worker) error
	Retire(ctx context.Context, id jobctx.WorkerID) error
	Workers(ctx context.Context) ([]resource.Worker, error)

	Claim(ctx context.Context, self *resource.Worker, envelopes [][]byte) ([]*storage.Lease, []string, error)
	LeasedJobs(ctx context.Context, id jobctx.WorkerID) ([]storage.LeasedJob, error)
	ReleaseLease(ctx context.Context, job storage.LeasedJob) error
}

// A familyStore is what a job reads in order to start children, and to learn how they ended.
type familyStore interface {
	Now() time.Time
	RoutineToRun(ctx context.Context, name string) (resource.Routine, error)
	Masked(ctx context.Context, r jobctx.Routine) (jobctx.Routine, error)
	Children(ctx context.Context, parent jobctx.JobID) (*storage.ChildList, error)
	History(ctx context.Context, id jobctx.JobID) (storage.History, error)
	Descendants(ctx context.Context, top jobctx.JobID) (int, error)
	Spent(ctx context.Context, jobs []jobctx.JobID) (map[jobctx.JobID]jobctx.Usage, error)
}
