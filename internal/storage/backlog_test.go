package storage_test

import (
	"testing"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

// A dispatcher does nothing while the store is idle, so each kind of work that it moves on must end that.
func TestAStoreIsIdleOnlyWithNothingToDispatch(t *testing.T) {
	both(t, func(r *rig) {
		idle := func(when string, want bool) { equal(r, "idle "+when, get(r.Idle(r.ctx))(r), want) }
		idle("when new", true)
		r.park()
		idle("while a job waits for a person", true)

		id := r.submit(draft()).Job.ID
		idle("while a job is queued", false)
		lease, _ := r.claim()
		idle("while it runs", true)

		r.must(r.Exec("UPDATE jobs SET width = 2 WHERE id = ?", id))
		idle("while its children wait in line", false)
		r.must(r.Exec("UPDATE jobs SET width = 0 WHERE id = ?", id))

		r.must(lease.Suspend(r.ctx, storage.Checkpoint{}, &execution.Suspend{Reason: jobctx.ReasonWait, Delay: time.Hour}))
		idle("while it waits for a time", false)
		r.must(r.Cancel(r.ctx, id))
		idle("once it has ended", true)

		r.must(r.Exec("INSERT INTO successions (job, routine) VALUES (?, 'next')", id))
		idle("while a routine is to follow it", false)
	})
}
