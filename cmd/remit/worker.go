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
	"github.com/remit-run/remit/worker"
)

// workerFlags are those of a command that runs other people's jobs.
type workerFlags struct {
	policy, name string
	queues       []string
	slots        int
	grace        time.Duration
	// Files and folders that no job may change, besides the policy.
	files, folders []string
}

var workerOrQueueName = regexp.MustCompile(`^[\pL\pM\pN_.-]+$`)

func (f *workerFlags) flags(cmd *cobra.Command, a *app) {
	policyFlag(cmd, &f.policy)
	graceFlag(cmd, &f.grace)
	durationFlag(cmd, &a.schedule.Away, "away", "1h",
		"how long another machine may stay away before the jobs tied to it fail")
	cmd.Flags().StringVar(&f.name, "name", "", "the `NAME` that node pins jobs to (default: the host's name)")
	cmd.Flags().StringSliceVar(&f.queues, "queues", []string{resource.DefaultQueue}, "the `QUEUES` to take jobs from")
	cmd.Flags().IntVar(&f.slots, "slots", 16, "how many jobs to run at once")
}

func (f *workerFlags) validate() error {
	for _, word := range append([]string{cmp.Or(f.name, "host")}, f.queues...) {
		if !workerOrQueueName.MatchString(word) {
			return usagef("%q cannot name a worker or a queue: use letters, digits, - _ and .", word)
		}
	}
	if len(f.queues) == 0 {
		return usagef("--queues names no queue")
	}
	if f.slots < 0 || f.slots > maxSlots {
		return usagef("--slots must be from 0 to %d", maxSlots)
	}
	return nil
}

const maxSlots = 10000

func (a *app) workerCommand() *cobra.Command {
	var f workerFlags
	cmd := &cobra.Command{
		Use:   "worker --policy FILE",
		Short: "Run one more worker",
		Long: "Run one more worker. SIGHUP reloads its policy. SIGTERM lets calls under way finish within the\n" +
			"grace period and hands their jobs back; a second one does not wait.",
		Example: "  remit worker --policy policy.yaml --name builder-1 --queues default,builds",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if f.policy == "" {
				return usagef(
					"a worker needs --policy FILE, with an `approval:` block that says the most any job may do there")
			}
			if f.slots == 0 {
				return usagef("a worker needs at least one slot")
			}
			return a.operate(cmd.Context(), &f, func(context.Context) ([]service, error) {
				return []service{a.scheduler.Reconcile}, nil
			})
		},
	}
	f.flags(cmd, a)
	cmd.Flag("policy").Usage = "the worker's policy `FILE`"
	return cmd
}

// A service runs until its context ends.
type service func(context.Context) error

// operate runs a worker, unless it has no slots, beside other services, until a signal ends them.
func (a *app) operate(ctx context.Context, f *workerFlags, others func(context.Context) ([]service, error)) error {
	a.level.Set(slog.LevelInfo)
	a.serving = true
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	if err := f.validate(); err != nil {
		return err
	}
	p, err := a.loadPolicy(f.policy)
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
	if err := a.connect(ctx); err != nil {
		return err
	}
	if err := errors.Join(a.scheduler.Ping(ctx), a.noteEnvironment()); err != nil {
		return err
	}
	f.guard(&p)
	a.policy.Store(&p.Policy)
	services, err := others(ctx)
	if err != nil {
		return err
	}
	var w *worker.Worker
	if f.slots > 0 {
		opts := worker.Options{
			Policy: p.Policy, Redis: a.redisURL(), Name: f.name, Queues: f.queues, Slots: f.slots,
			Grace: f.grace, Log: a.log,
		}
		if w, err = worker.New(a.store, opts); err != nil {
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
	if w != nil {
		select {
		case <-w.Ready(): // whoever reads the next line may count on the worker
		case <-ctx.Done():
			return group.Wait()
		}
	}
	dir, _ := a.dataDir() // it is open
	a.log.Info("started", "data", dir)
	done := make(chan error, 1)
	go func() { done <- group.Wait() }()
	for {
		select {
		case err := <-done:
			return err
		case sig := <-signals:
			switch {
			case sig == syscall.SIGHUP:
				loaded = append(loaded, a.reload(f, w)...)
			case ctx.Err() == nil:
				a.log.Info("stopping; calls under way may finish", "grace", f.grace)
				stop()
			case w != nil:
				w.Abort()
			}
		}
	}
}

func (f *workerFlags) guard(p *policy) {
	p.Files, p.RoutineFolders = append(p.Files, f.files...), slices.Clone(f.folders)
}

// reload gives the worker its policy file anew, and returns the policy if that worked.
func (a *app) reload(f *workerFlags, w *worker.Worker) []policy {
	p, err := a.loadPolicy(f.policy)
	f.guard(&p)
	if err == nil && w != nil {
		if err = w.SetPolicy(p.Policy); err != nil {
			p.close()
		}
	}
	if err != nil {
		a.log.Error("the policy was not reloaded; the old one stays in force", "error", err)
		return nil
	}
	a.policy.Store(&p.Policy)
	a.log.Info("policy reloaded", "file", f.policy)
	return []policy{p}
}
