package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/sandbox/internal/supervisor"
)

// maxAttempts bounds how often a sandbox is laid out for one command.
const maxAttempts = 5

var errStale = errors.New(
	"a path that the sandbox guards keeps changing or is out of reach; check it, and run the job again")

// run runs the command once. If a guarded path changes under the supervisor
// while it sets up, nothing has run, and the sandbox is laid out afresh.
func (c Command) run(ctx context.Context, mode supervisor.Mode) (code int, err error) {
	for range maxAttempts {
		code, err = c.attempt(ctx, mode)
		if !errors.Is(err, errStale) {
			break
		}
	}
	return code, err
}

// attempt has one supervisor set the command up and run it.
func (c Command) attempt(ctx context.Context, mode supervisor.Mode) (int, error) {
	if err := ctx.Err(); err != nil {
		return -1, err
	}
	if c.lease() <= time.Now().UnixMilli() {
		return -1, ErrLeaseExpired
	}
	s, err := open(c.supervisorKind(mode), c.Errors != nil)
	if err != nil {
		return -1, fmt.Errorf("start the command's supervisor: %w", err)
	}
	defer s.close()
	var group cgroup
	if c.Resources != (jobctx.Resources{}) {
		group = delegated().enclose(s.supervisor.process.Pid, c.Resources)
		defer group.remove()
	}
	// This overlaps the supervisor's start-up. Without a spec it runs nothing.
	spec, err := c.spec(mode)
	if err != nil {
		return -1, err
	}
	if !c.StartBy.IsZero() {
		spec.StartBy = c.StartBy.UnixMilli()
	}
	if !c.Timeout.IsZero() {
		spec.Timeout = max(time.Until(c.Timeout), time.Nanosecond) // zero would mean none
	}

	// The network outlasts ctx, since a trap may need it to clean up.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	var tasks sync.WaitGroup
	var outputErr, errorsErr error
	tasks.Go(func() { outputErr = s.copyOutput(s.output, c.Output) })
	if c.Errors != nil {
		tasks.Go(func() { errorsErr = s.copyOutput(s.errors, c.Errors) })
	}
	tasks.Go(func() { s.direct(running, ctx.Done(), spec, c) })
	// Input is not waited for, because a reader cannot be interrupted. None is
	// read before the command has started, so a further attempt still has it all.
	started := func() { go s.feed(c.Stdin) }
	result, err := s.await(started, func(message supervisor.Message, socket *os.File) error {
		return c.serve(running, &tasks, message, socket)
	})
	if err != nil {
		s.supervisor.kill()
	}
	s.ended.Store(true)
	_ = s.output.SetReadDeadline(time.Now().Add(drainWait))
	_ = s.errors.SetReadDeadline(time.Now().Add(drainWait))
	stop()
	tasks.Wait()
	outputErr = errors.Join(outputErr, errorsErr)
	if len(result.Killed) > 0 && c.Killed != nil {
		c.Killed(result.Killed)
	}

	switch {
	case group.ranOutOfMemory():
		for _, dir := range []string{spec.Tmp, spec.Kit} { // the kernel killed the supervisor too
			if mode == supervisor.Landlock {
				_ = os.RemoveAll(dir)
			}
		}
		return -1, c.exceeded(supervisor.Memory)
	case result.Exceeded != "":
		return -1, c.exceeded(result.Exceeded)
	case err == nil && result.Error == "" && outputErr != nil:
		return -1, fmt.Errorf("write the command's output: %w", outputErr)
	case err == nil && result.Error == "":
		return result.Code, nil
	case result.TimedOut:
		return -1, ErrTimedOut
	case result.Expired:
		return -1, ErrLeaseExpired
	case ctx.Err() != nil:
		return -1, ctx.Err()
	case err != nil:
		return -1, fmt.Errorf("the command's supervisor ended without a result: %w", err)
	case result.Stale:
		return -1, fmt.Errorf("%s: %w", result.Error, errStale)
	}
	return -1, errors.New(result.Error)
}
