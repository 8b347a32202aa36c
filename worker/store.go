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
	Now() time.Time
	Location() resource.Location
	Folders(ctx context.Context) ([]storage.Folder, error)

	Heartbeat(ctx context.Context, self resource.Worker) error
	Retire(ctx context.Context, id jobctx.WorkerID) error
	Workers(ctx context.Context) ([]resource.Worker, error)

	Claim(ctx context.Context, self *resource.Worker, envelopes [][]byte) ([]*storage.Lease, []string, error)
	LeasedJobs(ctx context.Context, id jobctx.WorkerID) ([]storage.LeasedJob, error)
	ReleaseLease(ctx context.Context, job storage.LeasedJob) error
}
