package main

import (
	"cmp"
	"context"
	"os/exec"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/tools"
)

func (a *app) doctorCommand() *cobra.Command {
	var policyFile string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Say what this machine can enforce, and how to mend what it cannot",
		Long: "Say what this machine can enforce, and how to mend what it cannot.\nThe exit status is " +
			"1 if storage, the key or sandboxed shell steps do not work here.\n" +
			"With --server it checks that server's storage, key and workers instead, which needs the scope admin.",
		Example: "  remit doctor",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.server != "" && policyFile != "" {
				return usagef("--policy starts MCP servers on this machine; run it on the worker, with --server=")
			}
			if a.server != "" {
				return a.diagnoseServer(cmd.Context())
			}
			host, err := tools.Policy{}.Host(resource.Location{})
			if err != nil {
				return err
			}
			mechanism, trials := host.Probe()
			sandbox := client.Finding{
				Name: "sandbox", OK: mechanism != "none", Detail: "the mechanism in use is: " + mechanism,
			}
			if !sandbox.OK {
				sandbox.Remedy = "mend one of the mechanisms below; " +
					"until then a shell step is refused unless it has `exec: host`"
			}
			needed := append(a.diagnose(cmd.Context()), program("bash", "shell steps run in it"), sandbox)
			a.printFindings(slices.Concat(needed, trials)...)
			a.printFindings(program("git", "approvals are bound to a repository's state through it"))
			if policyFile != "" {
				servers, rules, err := a.checkServers(cmd.Context(), policyFile)
				if err != nil {
					return err
				}
				a.printFindings(slices.Concat(servers, rules)...)
				needed = append(needed, servers...)
			}
			// The other trials are of mechanisms that stand in for each other.
			if i := slices.IndexFunc(trials, func(f client.Finding) bool { return f.Name == "connections" }); i >= 0 {
				needed = append(needed, trials[i])
			}
			return statusOf(needed)
		},
	}
	cmd.Flags().StringVar(&policyFile, "policy", "", "also start the MCP servers of this `FILE`, and list their tools")
	return cmd
}

// statusOf returns the exit status for the findings that must be good, as a command's error.
func statusOf(needed []client.Finding) error {
	if slices.ContainsFunc(needed, func(f client.Finding) bool { return !f.OK }) {
		return statusFailed
	}
	return nil
}

func (a *app) printFindings(findings ...client.Finding) {
	for _, f := range findings {
		if printedJSON(a, f) {
			continue
		}
		mark := view.S("ok  ").In(view.Good)
		if !f.OK {
			mark = view.S("NO  ").In(view.Bad)
		}
		a.out.Line(mark, view.Text(f.Name).In(view.Strong), view.S(": %s", f.Detail))
		a.out.Block("    ", view.Normal, f.Remedy)
	}
}

// diagnose returns the findings about storage and the key.
func (a *app) diagnose(ctx context.Context) (findings []client.Finding) {
	err := cmp.Or(a.connect(ctx), a.checkEnvironment())
	if err == nil {
		findings, err = a.client.Diagnose(ctx)
	}
	if err != nil {
		return []client.Finding{{Name: "storage", Detail: err.Error(), Remedy: "check --data, --db and --redis"}}
	}
	return findings
}

func program(name, why string) client.Finding {
	path, err := exec.LookPath(name)
	if err != nil {
		return client.Finding{Name: name, Detail: "it is not on the PATH", Remedy: "install it: " + why}
	}
	return client.Finding{Name: name, OK: true, Detail: path}
}

// diagnoseServer prints what a server can say of itself. Its workers' sandboxes are tried where they run.
func (a *app) diagnoseServer(ctx context.Context) error {
	if err := a.connect(ctx); err != nil {
		return err
	}
	findings, err := a.client.Diagnose(ctx)
	if err != nil {
		return err
	}
	a.printFindings(client.Finding{Name: "server", OK: true, Detail: a.server + " answers, and accepts the token"})
	findings = append(findings, a.workersFinding(ctx))
	a.printFindings(findings...)
	return statusOf(findings)
}

func (a *app) workersFinding(ctx context.Context) client.Finding {
	workers, err := a.client.Workers(ctx)
	if err != nil {
		return client.Finding{Name: "workers", Detail: err.Error()}
	}
	workers = slices.DeleteFunc(workers, func(w client.Worker) bool { return !w.Alive || w.Foreground })
	if len(workers) == 0 {
		return client.Finding{
			Name: "workers", Detail: "none is live, so no job can start", Remedy: "start `remit worker`",
		}
	}
	detail := plain.Count(len(workers), "live worker") + "; run `remit doctor` on each to try its sandbox"
	return client.Finding{Name: "workers", OK: true, Detail: detail}
}
