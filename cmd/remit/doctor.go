package main

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"slices"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/tools"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "doctor",
		Short:   "Say what this machine can enforce, and how to mend what it cannot",
		Long:    "Say what this machine can enforce, and how to mend what it cannot.\nThe exit status is 1 if storage, the key or sandboxed shell steps do not work here.",
		Example: "  remit doctor",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			host, err := tools.Policy{}.Host(resource.Location{})
			if err != nil {
				return err
			}
			mechanism, trials := host.Probe()
			needed := []resource.Finding{
				a.storage(cmd.Context()),
				program("bash", "shell steps run in it"),
				{Name: "sandbox", OK: mechanism != "none", Detail: "the mechanism in use is: " + mechanism},
			}
			if !needed[2].OK {
				needed[2].Remedy = "mend one of the mechanisms below; until then a shell step is refused unless it has `exec: host`"
			}
			if a.store != nil {
				needed = slices.Insert(needed, 1, a.keyFinding(cmd.Context()))
			}
			for _, f := range slices.Concat(needed, trials, []resource.Finding{program("git", "approvals are bound to a repository's state through it")}) {
				a.finding(f)
			}
			// The other trials are of mechanisms that stand in for each other.
			if i := slices.IndexFunc(trials, func(f resource.Finding) bool { return f.Name == "connections" }); i >= 0 {
				needed = append(needed, trials[i])
			}
			if slices.ContainsFunc(needed, func(f resource.Finding) bool { return !f.OK }) {
				return statusFailed
			}
			return nil
		},
	}
}

func (a *app) finding(f resource.Finding) {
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

func (a *app) storage(ctx context.Context) resource.Finding {
	s, err := a.open(ctx)
	if err == nil {
		err = cmp.Or(a.checkEnvironment(), s.Ping(ctx), a.store.ProbeWrite(ctx))
	}
	if err != nil {
		return resource.Finding{Name: "storage", Detail: err.Error(), Remedy: "check --data, --db and --redis"}
	}
	return resource.Finding{Name: "storage", OK: true, Detail: "the database and Redis answer and take writes; the data folder is " + a.store.Location().Data}
}

// keyFinding says whether this command's key opens the stored secrets.
func (a *app) keyFinding(ctx context.Context) resource.Finding {
	unopened, stored, err := a.store.UnopenedSecrets(ctx)
	switch {
	case err != nil:
		return resource.Finding{Name: "key", Detail: err.Error(), Remedy: "check --db"}
	case len(unopened) > 0:
		return resource.Finding{
			Name:   "key",
			Detail: fmt.Sprintf("the key does not open %d of %s: %.500s", len(unopened), view.Count(stored, "stored secret"), view.List(unopened)),
			Remedy: "give every process the same REMIT_KEY, or the data folder's file `key`; if that key is lost, set those secrets again",
		}
	}
	return resource.Finding{Name: "key", OK: true, Detail: "it opens " + view.Count(stored, "stored secret")}
}

func program(name, why string) resource.Finding {
	path, err := exec.LookPath(name)
	if err != nil {
		return resource.Finding{Name: name, Detail: "it is not on the PATH", Remedy: "install it: " + why}
	}
	return resource.Finding{Name: name, OK: true, Detail: path}
}
