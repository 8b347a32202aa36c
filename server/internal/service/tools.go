package service

import (
	"context"
	"strings"

	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/artifact"
	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// Tools returns the built tools that a new job would have, by name.
func (s *Service) Tools(ctx context.Context, by Caller) ([]resource.BuiltTool, error) {
	return perform(ctx, s, request{by, ReadTools, ""}, func(ctx context.Context) ([]resource.BuiltTool, error) {
		tools, err := s.store.BuiltTools(ctx, execution.CurrentTools)
		for i := 0; by.limited() && i < len(tools); i++ {
			tools[i].Job = "" // it may be another team's
		}
		return tools, err
	})
}

// AddTool stores a verified build's artifact, or an archive of a folder, as a tool for every worker.
func (s *Service) AddTool(
	ctx context.Context, by Caller, name string, req resource.ToolRequest,
) (resource.BuiltTool, error) {
	return perform(ctx, s, request{by, AddTool, name}, func(ctx context.Context) (tool resource.BuiltTool, err error) {
		if tool.Name, err = resource.BuiltName(name); err != nil {
			return tool, err
		}
		if (req.Job == "") == (req.Archive == nil) {
			return tool, refusal.Invalidf("give either a job or an archive")
		}
		if req.Job != "" {
			job, err := s.store.Job(ctx, req.Job)
			if err != nil {
				return tool, err
			}
			if req.Archive, err = s.store.Artifact(ctx, job.ID); err != nil {
				return tool, err
			}
			tool.Job = job.ID
		}
		if tool.Manifest, err = manifestIn(req.Archive, tool.Job); err != nil {
			return tool, err
		}
		tool.AddedBy = by.Author()
		return s.store.AddTool(ctx, tool, req.Archive, req.Replace)
	})
}

// manifestIn returns that of an archive. If a job built it, the build must have passed its check.
func manifestIn(archive []byte, builtBy jobctx.JobID) (resource.Manifest, error) {
	files, err := artifact.Open(archive)
	if err != nil {
		return resource.Manifest{}, refusal.Invalidf("%v", err)
	}
	if builtBy != "" && !files.Report.Verified {
		return resource.Manifest{}, refusal.Invalidf("the build of job %s did not pass its check; retry it first",
			builtBy)
	}
	text, found := files.File(resource.ManifestFile)
	if !found {
		return resource.Manifest{}, refusal.Invalidf(
			"there is no %s at the top of its files; write one with description, "+
				"command and parameters, or build with --as-tool", resource.ManifestFile)
	}
	manifest, err := config.ParseManifest(text)
	if err != nil {
		return manifest, refusal.Invalidf("%v", err)
	}
	return manifest, nil
}

// RemoveTool takes a built tool from the jobs that are made from now on.
func (s *Service) RemoveTool(ctx context.Context, by Caller, name string) error {
	return s.change(ctx, request{by, RemoveTool, name}, func(ctx context.Context) error {
		return s.store.RemoveTool(ctx, strings.TrimPrefix(name, jobctx.BuiltPrefix))
	})
}
