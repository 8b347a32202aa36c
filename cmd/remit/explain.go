package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

func (a *app) explainCommand() *cobra.Command {
	var policyPath string
	var parents []string
	cmd := &cobra.Command{
		Use:   "explain FILE TOOL [ARG]",
		Short: "Decide one call of a routine without running it",
		Long: "Decide one call of a routine without running it. FILE may also be a stored routine's name.\n" +
			"ARG is a JSON object of parameters, or the tool's main parameter.",
		Example: "  remit explain nightly.yaml shell 'git push --force'\n  remit explain nightly.yaml http " +
			"'{\"url\": \"https://example.com\", \"method\": \"POST\"}'",
		Args: cobra.RangeArgs(2, 3),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			checker, p, err := a.newChecker(ctx, policyPath)
			if err != nil {
				return err
			}
			defer p.close()
			r, sent, err := a.routineNamed(ctx, args[0])
			if err != nil {
				return err
			}
			req := client.ExplainRequest{Routine: sent, Tool: jobctx.ToolName(args[1])}
			for _, name := range parents {
				if _, sent, err = a.routineNamed(ctx, name); err != nil {
					return err
				}
				req.Parents = append(req.Parents, sent)
			}
			if len(args) > 2 {
				req.Argument = &args[2]
			}
			e, err := checker.Explain(ctx, req)
			if err != nil || printedJSON(a, e) {
				return err
			}
			a.out.LineIn(view.Strong, "%s: %s", e.Action, view.Title(req.Tool, e.Summary))
			a.explanation("  ", e.Explanation, r, 0)
			if text := view.Overrides(e.Overrides, time.Now()); text != "" {
				a.out.LineIn(view.Warn, "  overrides: %s", text)
			}
			return nil
		},
	}
	policyFlag(cmd, &policyPath)
	cmd.Flags().StringArrayVar(&parents, "parent", nil,
		"decide it as a child of this `ROUTINE`, a file or a stored name; give it again for the parent's parent")
	return cmd
}

// routineNamed returns the routine in a file or, if there is no such file, the stored one of that name.
// A request names a stored one, and sends nothing else of it.
func (a *app) routineNamed(ctx context.Context, name string) (r, sent jobctx.Routine, err error) {
	if info, err := os.Stat(name); (err != nil || info.IsDir()) && a.client != nil {
		stored, err := a.client.Routine(ctx, name)
		if !errors.Is(err, client.ErrNotFound) {
			return stored.Routine, jobctx.Routine{Name: stored.Name}, err
		}
	}
	r, err = config.LoadRoutine(name, knownTools())
	return r, r, err
}

func (a *app) explanation(margin string, e resource.Explanation, r jobctx.Routine, step int) {
	if e.Action == jobctx.Deny {
		a.out.Refusal(margin, e.Verdict, e.Tools, r.File, step)
		return
	}
	a.out.Verdict(margin, e.Verdict)
	if r.Workspace == "" {
		for _, paths := range [][]string{e.Scopes.Read, e.Scopes.Write} {
			for i, path := range paths {
				if fspath.Within(e.Workspace, path) {
					paths[i] = "(scratch)" + path[len(e.Workspace):]
				}
			}
		}
	}
	a.out.Scopes(margin, e.Scopes)
}
