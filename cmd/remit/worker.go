package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/worker"
)

// A crew has the flags of a command that runs other people's jobs.
type crew struct {
	policy, name string
	queues       []string
	slots        int
	grace        time.Duration
	// Files and folders that no job may change, besides the policy.
	files, folders []string
}

var laneWord = regexp.MustCompile(`^[\pL\pM\pN_.-]+$`)

func (a *app) crewFlags(cmd *cobra.Command, c *crew) {
	policyFlag(cmd, &c.policy)
	graceFlag(cmd, &c.grace)
	durationFlag(cmd, &a.schedule.Away, "away", "1h", "how long another machine may stay away before the jobs tied to it fail")
	cmd.Flags().StringVar(&c.name, "name", "", "the `NAME` that node pins jobs to (default: the host's name)")
	cmd.Flags().StringSliceVar(&c.queues, "queues", []string{resource.DefaultQueue}, "the `QUEUES` to take jobs from")
	cmd.Flags().IntVar(&c.slots, "slots", 16, "how many jobs to run at once")
}

func (c *crew) validate() error {
	for _, word := range append([]string{cmp.Or(c.name, "host")}, c.queues...) {
		if !laneWord.MatchString(word) {
			return usagef("%q cannot name a worker or a queue: use letters, digits, - _ and .", word)
		}
	}
	if len(c.queues) == 0 {
		return usagef("--queues names no queue")
	}
	if c.slots < 0 || c.slots > maxSlots {
		return usagef("--slots must be from 0 to %d", maxSlots)
	}
	return nil
}

const maxSlots = 10000

func (a *app) workerCommand() *cobra.Command {
	var c crew
	cmd := &cobra.Command{
		Use:   "worker --policy FILE",
		Short: "Run one more worker",
		Long: "Run one more worker. SIGHUP reloads its policy. SIGTERM lets calls under way finish within the\n" +
			"grace period and hands their jobs back; a second one does not wait.",
		Example: "  remit worker --policy policy.yaml --name builder-1 --queues default,builds",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if c.policy == "" {
				return usagef("a worker needs --policy FILE, with an `approval:` block that says the most any job may do there")
			}
			if c.slots == 0 {
				return usagef("a worker needs at least one slot")
			}
			return a.operate(cmd.Context(), &c, func(_ context.Context, s *scheduler.Scheduler) ([]service, error) {
				return []service{s.Reconcile}, nil
			})
		},
	}
	a.crewFlags(cmd, &c)
	cmd.Flag("policy").Usage = "the worker's policy `FILE`"
	return cmd
}

// A service runs until its context ends.
type service func(context.Context) error

// operate runs a worker, unless it has no slots, beside other services, until a signal ends them.
func (a *app) operate(ctx context.Context, c *crew, others func(context.Context, *scheduler.Scheduler) ([]service, error)) error {
	a.level.Set(slog.LevelInfo)
	a.serving = true
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	if err := c.validate(); err != nil {
		return err
	}
	p, err := a.loadPolicy(c.policy)
	if err != nil {
		return err
	}
	// A job may still be using an earlier policy's tools, so all stay open to the end.
	loaded := []policy{p}
	defer func() {
		for _, p := range loaded {
			p.close()
		}
	}()
	a.warnOfPolicy(p)
	s, err := a.open(ctx)
	if err == nil {
		err = errors.Join(s.Ping(ctx), a.noteEnvironment())
	}
	if err != nil {
		return err
	}
	c.guard(&p)
	services, err := others(ctx, s)
	if err != nil {
		return err
	}
	var w *worker.Worker
	if c.slots > 0 {
		opts := worker.Options{Policy: p.Policy, Redis: a.redisURL(), Name: c.name, Queues: c.queues, Slots: c.slots, Grace: c.grace, Log: a.log}
		if w, err = worker.New(a.public(), opts); err != nil {
			return err
		}
		services = append(services, w.Run)
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)
	for _, run := range services {
		group.Go(func() error { return run(ctx) })
	}
	a.log.Info("started", "data", a.store.Location().Data)
	done := make(chan error, 1)
	go func() { done <- group.Wait() }()
	for {
		select {
		case err := <-done:
			return err
		case sig := <-signals:
			switch {
			case sig == syscall.SIGHUP && w != nil:
				loaded = append(loaded, a.reload(c, w)...)
			case sig == syscall.SIGHUP:
			case ctx.Err() == nil:
				a.log.Info("stopping; calls under way may finish", "grace", c.grace)
				stop()
			case w != nil:
				w.Abort()
			}
		}
	}
}

func (c *crew) guard(p *policy) {
	p.Files, p.RoutineFolders = append(p.Files, c.files...), slices.Clone(c.folders)
}

// reload gives the worker its policy file anew, and returns the policy if that worked.
func (a *app) reload(c *crew, w *worker.Worker) []policy {
	p, err := a.loadPolicy(c.policy)
	if err == nil {
		c.guard(&p)
		if err = w.SetPolicy(p.Policy); err != nil {
			p.close()
		}
	}
	if err != nil {
		a.log.Error("the policy was not reloaded; the old one stays in force", "error", err)
		return nil
	}
	a.log.Info("policy reloaded", "file", c.policy)
	return []policy{p}
}
