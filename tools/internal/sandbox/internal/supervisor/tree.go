package supervisor

import (
	"fmt"
	"os"
	"time"
)

// longestWait is short because timers stand still while a machine sleeps, and the lease does not.
const longestWait = time.Second

// unnamed stands for processes whose names cannot be read.
const unnamed = "unnamed processes"

// A tree is a command's processes, from their start to the end of their grace.
type tree struct {
	spec     *Spec
	pid      int   // of the first process
	inMemory []int // as in command

	result    Result
	exited    bool             // the first process has
	stopped   error            // why the tree was sent SIGTERM, if it was
	graceOver <-chan time.Time // nil until the grace has begun
}

// await returns once no process is left, or once those that are left must be killed.
// The lease holds throughout: no grace extends it.
func (t *tree) await(exits, signals <-chan os.Signal, orders <-chan Order) (Result, error) {
	var timeout <-chan time.Time
	if t.spec.Timeout > 0 {
		timeout = time.After(t.spec.Timeout)
	}
	exceeded := make(chan Resource, 1)
	if t.spec.Memory > 0 || t.spec.Processes > 0 {
		go func(spec Spec) { exceeded <- awaitExcess(&spec, t.inMemory) }(*t.spec)
	}
	for {
		wait := min(t.spec.Lease-time.Now().UnixMilli(), longestWait.Milliseconds())
		select {
		case <-exits:
		case <-time.After(time.Duration(wait) * time.Millisecond):
			if t.spec.expired() {
				return t.result, errExpired
			}
		case order, ok := <-orders:
			if !ok {
				return t.result, errEnded
			}
			t.spec.Lease = order.Lease
			if order.Stop {
				t.stop(errEnded)
			}
		case <-timeout:
			if !t.exited { // what it left behind has its grace in full
				t.stop(errTimedOut)
			}
		case t.result.Exceeded = <-exceeded: // a grace would let it take more
			return t.result, errExceeded
		case s := <-signals:
			t.stop(fmt.Errorf("the command's supervisor was stopped by a signal (%v)", s))
		case <-t.graceOver:
			if !t.gone() {
				t.result.Killed = survivors()
			}
			return t.result, t.stopped
		}
		if t.gone() {
			return t.result, t.stopped
		}
	}
}

// gone collects the processes that have exited, and reports whether that was all of them.
func (t *tree) gone() bool {
	code, exited, remain := reap(t.pid)
	if exited && !t.exited {
		t.result.Code, t.exited = code, true
		t.beginGrace()
	}
	return t.exited && !remain && !orphansRemain(t.pid)
}

// stop asks every process to end. It does so once, so that it never interrupts a trap that is cleaning up.
func (t *tree) stop(why error) {
	if t.stopped != nil {
		return
	}
	t.stopped = why
	terminate(t.spec.Mode, t.pid)
	t.beginGrace()
}

func (t *tree) beginGrace() {
	if t.graceOver == nil {
		t.graceOver = time.After(t.spec.Grace)
	}
}
