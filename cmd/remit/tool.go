package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/artifact"
	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools"
)

func (a *app) toolCommand() *cobra.Command {
	listing := &cobra.Command{
		Use: "list", Short: "List the built tools", Example: "  remit tool list", Args: cobra.NoArgs,
		RunE: a.with(func(ctx context.Context, _ []string) error {
			built, err := a.client.Tools(ctx)
			if err != nil {
				return err
			}
			return list(a, built, "no built tools", []string{"TOOL", "DIGEST", "ADDED", "BY", "DESCRIPTION"}, toolRow)
		}),
	}
	remove := &cobra.Command{
		Use: "remove NAME", Aliases: []string{"rm", "delete"},
		Short:   "Take a built tool from the jobs that are made from now on",
		Example: "  remit tool remove wordcount", Args: cobra.ExactArgs(1),
		RunE: a.removing((*client.Client).RemoveTool, "removed %s; jobs that were made before keep it"),
	}
	return parent("tool", "Store, list or remove built tools", "  remit tool add wordcount --from ./wordcount",
		a.toolAddCommand(), listing, remove)
}

func toolRow(t client.BuiltTool) []view.Span {
	return []view.Span{
		view.Text(t.ToolName()), view.S("%.12s", t.Digest), view.Time(t.AddedAt), view.Text(t.AddedBy),
		view.Text(view.Item(t.Description)),
	}
}

func (a *app) toolAddCommand() *cobra.Command {
	var from string
	var req client.ToolRequest
	cmd := &cobra.Command{
		Use:     "add NAME",
		Short:   "Store a verified build's artifact, or a folder, as the tool built.NAME",
		Example: "  remit tool add wordcount --from ./wordcount\n  remit tool add wordcount --from 7k2m --replace",
		Args:    cobra.ExactArgs(1),
		RunE: a.with(func(ctx context.Context, args []string) error {
			if !fspath.IsDir(from) {
				if strings.ContainsAny(from, "./") { // no job's id does
					return usagef("--from %s is not a folder; name the folder that holds %s",
						from, resource.ManifestFile)
				}
				req.Job = jobctx.JobID(from)
				return a.addTool(ctx, args[0], req)
			}
			entries, err := artifact.ReadFolder(from)
			if err == nil {
				req.Archive, err = artifact.Pack(entries, artifact.Report{})
			}
			if err != nil {
				return usageError{err}
			}
			return a.addTool(ctx, args[0], req)
		}),
	}
	cmd.Flags().StringVar(&from, "from", "", "a build's job, or a `DIR` with a remit-tool.yaml")
	replaceFlag(cmd, &req.Replace)
	_ = cmd.MarkFlagRequired("from") // it was defined just above
	return cmd
}

func replaceFlag(cmd *cobra.Command, replace *bool) {
	cmd.Flags().BoolVar(replace, "replace", false, "make it a new version of the tool that has the name")
}

func (a *app) addTool(ctx context.Context, name string, req client.ToolRequest) error {
	tool, err := a.client.AddTool(ctx, name, req)
	if err == nil {
		result(a, tool, "added %s; a routine allows it with `tools: [%[1]s]`", tool.ToolName())
	}
	return err
}

// checkToolName refuses a name before a build is paid for.
func (a *app) checkToolName(ctx context.Context, given string, replace bool) (name string, err error) {
	if name, err = resource.BuiltName(given); err != nil {
		return "", err
	}
	if err := a.connect(ctx); err != nil {
		return "", err
	}
	built, err := a.client.Tools(ctx)
	if !replace && slices.ContainsFunc(built, func(t client.BuiltTool) bool { return t.Name == name }) {
		return "", resource.ToolTaken(name)
	}
	return name, err
}

// tryAndAddTool runs what a job built once, in a job of its own with the build's network,
// and stores it if that succeeds.
func (a *app) tryAndAddTool(
	ctx context.Context, f foreground, o buildOrder, build jobctx.Routine, id jobctx.JobID,
) error {
	archive, err := a.client.Artifact(ctx, id)
	if err != nil {
		return err
	}
	files, err := artifact.Open(archive)
	if err != nil {
		return err
	}
	text, _ := files.File(resource.ManifestFile) // none reads as an empty one
	manifest, err := config.ParseManifest(text)
	if err != nil {
		return err
	}
	candidate, err := tools.Built(o.asTool, manifest, archive)
	if err != nil {
		return err
	}
	f.tools = append(f.tools, candidate)
	name := candidate.Info().Name
	trial := jobctx.Routine{
		Name:     "build-trial",
		Approval: &jobctx.Context{Tools: []jobctx.ToolName{name}, Scopes: build.Approval.Scopes},
		Work:     jobctx.Work{Steps: []jobctx.Step{{Tool: name, With: manifest.Example}}},
	}
	if _, err := a.runRoutine(ctx, f, trial, nil); err != nil {
		a.printError(fmt.Errorf(
			"%s did not pass its trial, and was not stored; `remit artifacts %s --out DIR` fetches it", name, id))
		return err
	}
	return a.addTool(ctx, o.asTool, client.ToolRequest{Job: id, Replace: o.replaceTool})
}
