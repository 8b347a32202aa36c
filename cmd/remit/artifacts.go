package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/artifact"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/jobctx"
)

// maxListedFiles is how many of an artifact's files are shown to people. The report has them all.
const maxListedFiles = 40

// maxDiffLines is how much of a diff is shown.
const maxDiffLines = 200

// A delivery says where an artifact goes.
type delivery struct {
	out   string
	force bool
}

func (d *delivery) flags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&d.out, "out", "", "write the files and their report to this `DIR`")
	cmd.Flags().BoolVar(&d.force, "force", false, "replace files in that folder that differ")
}

func (a *app) artifactsCommand() *cobra.Command {
	var d delivery
	short := "Fetch the files that a build left, with its report"
	cmd := a.jobCommand("artifacts", short, func(ctx context.Context, id jobctx.JobID) error {
		report, err := a.deliver(ctx, id, d)
		if err == nil && a.json {
			view.JSON(a.out, report)
		}
		return err
	})
	cmd.Long = "Show a build's report of files, checks and tokens and, with --out, " +
		"fetch its files from the database.\n" +
		"An artifact holds up to 5,000 files and 32 MiB. If it would replace a file, " +
		"nothing is written without --force."
	cmd.Example = "  remit artifacts 7k2m --out wordcount"
	d.flags(cmd)
	return cmd
}

// deliver shows a job's report, and writes its artifact if there is a folder for it.
func (a *app) deliver(ctx context.Context, id jobctx.JobID, d delivery) (artifact.Report, error) {
	archive, err := a.client.Artifact(ctx, id)
	if err != nil {
		return artifact.Report{}, err
	}
	built, err := artifact.Open(archive)
	if err != nil {
		return artifact.Report{}, err
	}
	if !a.json {
		showReport(a.out, built.Report)
	}
	if d.out == "" {
		a.err.Linef("`remit artifacts %s --out DIR` fetches the files", id)
		return built.Report, nil
	}
	switch err = built.Extract(d.out, d.force); {
	case errors.Is(err, artifact.ErrExists):
		err = fmt.Errorf("nothing was written to %s, "+
			"because %w\nrun `remit artifacts %s --out DIR` with another folder, or with --force", d.out, err, id)
	case err != nil:
		err = fmt.Errorf("fetch the artifact: %w\nrun `remit artifacts %s --out DIR` with another folder", err, id)
	default:
		a.aside().Linef("%s and %s are in %s", plain.Count(len(built.Report.Files), "file"), artifact.ReportFile, d.out)
	}
	return built.Report, err
}

func showReport(p *view.Printer, r artifact.Report) {
	if r.Verified {
		p.Field("result", view.S("verified").In(view.Good))
	} else {
		p.Field("result", view.S("not verified (%s)", r.Reason).In(view.Bad))
	}
	for _, c := range r.Checks {
		switch {
		case c.Passed:
			p.Field("check", view.S("%s: ", c.Command), view.S("passed").In(view.Good))
		case c.Command == "":
			p.Field("check", view.Text(c.Problem).In(view.Bad))
		default:
			p.Field("check", view.S("%s: ", c.Command), view.Text(c.Problem).In(view.Bad))
		}
	}
	for _, f := range r.Files[:min(len(r.Files), maxListedFiles)] {
		p.Field("file", view.Text(f.Path), view.S(" (%s)", plain.Count(int(f.Size), "byte")).In(view.Faint))
	}
	if more := len(r.Files) - maxListedFiles; more > 0 {
		p.Field("file", view.S("and %d more", more).In(view.Faint))
	}
	for _, c := range r.Changes[:min(len(r.Changes), maxListedFiles)] {
		p.Field(string(c.Kind), view.Text(c.Path).In(view.Strong))
	}
	if more := len(r.Changes) - maxListedFiles; more > 0 {
		p.Field("changed", view.S("and %d more", more).In(view.Faint))
	}
	for _, o := range r.LeftOut {
		p.Field("left out", view.Text(o.Path).In(view.Warn), view.S(": %s", o.Why))
	}
	u := r.Usage
	p.Field("tokens", view.S("%d in, %d out and %d cached, in %s of %s",
		u.Input, u.Output, u.Cached, plain.Count(u.Turns, "turn"), r.Model))
	if u.Cost > 0 {
		p.Field("cost", view.S("$%.4f", u.Cost))
	}
	if lines := strings.SplitAfter(r.Diff, "\n"); len(lines) > maxDiffLines {
		p.Block("", view.Normal, strings.Join(lines[:maxDiffLines], ""))
		p.Linef("the rest of the diff is in %s, and in the report that --json prints", artifact.ReportFile)
	} else {
		p.Block("", view.Normal, r.Diff)
	}
}
