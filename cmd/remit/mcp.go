package main

import (
	"cmp"
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/audit"
	"github.com/remit-run/remit/internal/lint"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/tools"
	"github.com/remit-run/remit/tools/mcp"
	"github.com/remit-run/remit/worker"
)

func (a *app) mcpCommand() *cobra.Command {
	f := foreground{attached: true}
	cmd := &cobra.Command{
		Use:   "mcp FILE",
		Short: "Serve the tools that a file allows to an MCP client, on standard input and output",
		Long: "Serve the tools that FILE's approval could allow to an MCP client, on standard input and output.\n" +
			"FILE needs no steps. The connection is one job: each call passes the gate and the journal,\n" +
			"and an ask holds its call until a person answers.",
		Example: "  remit mcp coding.yaml --policy policy.yaml",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return a.serveMCP(cmd.Context(), f, args[0]) },
	}
	policyFlag(cmd, &f.policy)
	return cmd
}

func (a *app) serveMCP(ctx context.Context, f foreground, path string) error {
	routine, err := a.connectionRoutine(path)
	if err != nil {
		return err
	}
	a.out, a.json = a.err, false // standard output is the protocol's
	relay := mcp.NewRelay()
	tool, err := relay.Tool()
	if err != nil {
		return err
	}
	f.tools, routine.Steps[0].Tool = []tools.Tool{tool}, tool.Info().Name
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	_, err = a.runInForeground(ctx, f, func(ctx context.Context, w *worker.Worker, p policy) (jobctx.Job, error) {
		recorded := audit.With(ctx, client.AuditEntry{By: author(), Action: "mcp", Target: routine.Name, Allowed: true})
		req := scheduler.Request{Policy: p.stored(), Holder: w.ID(), Attached: true}
		job, err := a.scheduler.Submit(recorded, routine, req)
		if err == nil {
			go a.relay(ctx, relay, job.ID) // a read of standard input cannot be stopped, so nothing waits for this
		}
		return job, err
	})
	return err
}

// connectionRoutine returns the routine of one connection, whose step has yet to be given its tool.
func (a *app) connectionRoutine(path string) (jobctx.Routine, error) {
	routine, err := config.LoadConnection(path, knownTools())
	if err != nil {
		return routine, err
	}
	a.warn(path, lint.Routine(routine))
	routine.Timeout = cmp.Or(routine.Timeout, jobctx.NoTimeout) // a connection is idle most of the time
	if c := routine.Approval; c != nil && !slices.Contains(c.Secrets, jobctx.Everything) {
		routine.Steps[0].Secrets = c.Secrets
	}
	return routine, nil
}

// relay serves the client, and cancels its job if it goes away in the middle of a call.
func (a *app) relay(ctx context.Context, relay *mcp.Relay, id jobctx.JobID) {
	withdraw := func() { _ = a.scheduler.Withdraw(ctx, id) } // it is called until it has worked
	err := relay.Serve(ctx, os.Stdin, os.Stdout, withdraw)
	if err == nil || ctx.Err() != nil {
		return
	}
	a.log.Warn("the connection has ended", "error", err)
	a.cancelOwn(ctx, id)
}
