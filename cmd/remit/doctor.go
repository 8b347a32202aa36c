package main

import (
	"context"
	"os/exec"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/hosting"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/tools"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "doctor",
		Short:   "Say what this machine can enforce, and how to mend what it cannot",
		Long:    "Say what this machine can enforce, and how to mend what it cannot.\nThe exit status is 1 if sandboxed shell steps could not run here.",
		Example: "  remit doctor",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			host, err := tools.Policy{}.Host(storage.Site{})
			if err != nil {
				return err
			}
			mechanism, trials := host.Probe()
			needed := []hosting.Finding{
				a.storage(cmd.Context()),
				program("bash", "shell steps run in it"),
				{Name: "sandbox", OK: mechanism != "none", Detail: "the mechanism in use is: " + mechanism},
			}
			if !needed[2].OK {
				needed[2].Remedy = "mend one of the mechanisms below; until then a shell step is refused unless it has `exec: host`"
			}
			for _, f := range slices.Concat(needed, trials, []hosting.Finding{program("git", "approvals are bound to a repository's state through it")}) {
				a.finding(f)
			}
			if slices.ContainsFunc(needed, func(f hosting.Finding) bool { return !f.OK }) {
				return statusFailed
			}
			return nil
		},
	}
}

func (a *app) finding(f hosting.Finding) {
	if a.json {
		view.JSON(a.out, f)
		return
	}
	mark := view.S("ok  ").In(view.Good)
	if !f.OK {
		mark = view.S("NO  ").In(view.Bad)
	}
	a.out.Line(mark, view.S("%s", f.Name).In(view.Strong), view.S(": %s", f.Detail))
	a.out.Block("    ", view.Normal, f.Remedy)
}

func (a *app) storage(ctx context.Context) hosting.Finding {
	s, err := a.open(ctx)
	if err == nil {
		err = s.Ping(ctx)
	}
	if err != nil {
		return hosting.Finding{Name: "storage", Detail: err.Error(), Remedy: "check --data, --db and --redis"}
	}
	return hosting.Finding{Name: "storage", OK: true, Detail: "the database and Redis answer; the data folder is " + a.store.Site().Data}
}

func program(name, why string) hosting.Finding {
	path, err := exec.LookPath(name)
	if err != nil {
		return hosting.Finding{Name: name, Detail: "it is not on the PATH", Remedy: "install it: " + why}
	}
	return hosting.Finding{Name: name, OK: true, Detail: path}
}
