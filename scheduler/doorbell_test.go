package scheduler

import (
	"context"
	"testing"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

func TestAJobThatReachesNoWorkerRingsTheDoorbell(t *testing.T) {
	g := newRig(t, "", jobctx.Routine{})
	ctx, stop := context.WithCancel(t.Context())
	rung, done := make(chan struct{}, 1), make(chan error)
	go func() { done <- g.doorbell().listen(ctx, rung) }()
	testkit.Await(t, "a ring", func() bool {
		_, err := g.Trigger(ctx, "r", Request{})
		g.must(err)
		return len(rung) > 0
	})
	stop()
	g.must(<-done)
}
