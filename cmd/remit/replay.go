package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/jobctx"
)

func (a *app) replayCommand() *cobra.Command {
	var policyPath string
	cmd := &cobra.Command{
		Use:   "replay [FILE]",
		Short: "Decide recorded calls again under a changed routine or policy, and print what changes",
		Long: "Decide the calls of a routine's last 1,000 jobs again under FILE, " +
			"and print those whose verdict changes.\n" +
			"With --policy alone, do so for every routine. Nothing runs.\n" +
			"The exit status is 3 if a call that ran would now be denied.",
		Example: "  remit replay nightly.yaml\n  remit replay --policy tighter.yaml",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 && policyPath == "" {
				return usagef("name a routine's file, a --policy, or both")
			}
			p, err := a.loadPolicy(policyPath)
			if err != nil {
				return err
			}
			defer p.close()
			a.policy.Store(&p.Policy)
			req := client.ReplayRequest{Policy: p.stored()}
			if len(args) == 1 {
				routine, err := config.LoadRoutine(args[0], knownTools())
				if err != nil {
					return err
				}
				req.Routine = &routine
			}
			if err := a.connect(cmd.Context()); err != nil {
				return err
			}
			replay, err := a.client.Replay(cmd.Context(), req)
			if err != nil {
				return err
			}
			if replay.Jobs == 0 && req.Routine != nil {
				return fmt.Errorf(
					"no job of a routine %q is on record, so there is nothing to replay; try `remit check`",
					req.Routine.Name)
			}
			return a.printReplay(replay)
		},
	}
	policyFlag(cmd, &policyPath)
	return cmd
}

// printReplay prints each call as JSON or, for people, calls that change alike once. It returns the exit status.
func (a *app) printReplay(replay client.Replay) (err error) {
	var distinct []client.ReplayedCall
	alike := map[client.ReplayedCall]int{}
	anonymous := func(call client.ReplayedCall) client.ReplayedCall {
		call.Job, call.Call, call.Ran = "", "", false
		return call
	}
	for _, call := range replay.Changed {
		if call.Ran && call.Now == jobctx.Deny {
			err = statusDenied
		}
		if a.json {
			view.JSON(a.out, call)
		} else if alike[anonymous(call)] == 0 {
			distinct = append(distinct, call)
		}
		alike[anonymous(call)]++
	}
	for _, call := range distinct {
		a.out.LineIn(view.Strong, "%s: %s", call.Routine, view.Title(call.Tool, call.Summary))
		a.out.Linef("  was %s, now %s: %s, the latest in job %s",
			call.Was, call.Now, plain.Count(alike[anonymous(call)], "call"), call.Job)
		a.out.Verdict("  ", call.Verdict)
	}
	a.aside().Linef("%d of %s in %s would change",
		len(replay.Changed), plain.Count(replay.Calls, "call"), plain.Count(replay.Jobs, "job"))
	if replay.Undecided > 0 {
		a.aside().Linef("%d could not be decided again: their parameters were too large to record, or their tool is "+
			"not in the policy", replay.Undecided)
	}
	return err
}
