package scheduler

import (
	"context"
	"testing"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

func TestAJobThatReachesNoWorkerWakesTheOthers(t *testing.T) {
	g := newRig(t, "", jobctx.Routine{})
	ctx, stop := context.WithCancel(t.Context())
	woken, done := make(chan struct{}, 1), make(chan error)
	go func() { done <- g.wakeFile().listen(ctx, woken) }()
	testkit.Await(t, "a signal", func() bool {
		_, err := g.Trigger(ctx, "r", Request{})
		g.must(err)
		return len(woken) > 0
	})
	stop()
	g.must(<-done)
}
