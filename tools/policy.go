package tools

import (
	"context"

	"github.com/remit-run/remit/jobctx"
)

// A Policy is all that a worker brings to its jobs. The zero value has no tools and no context.
type Policy struct {
	// Approval is the worker's layer.
	Approval *jobctx.Context
	Tools    []Tool
	// MoreTools, if set, is asked at the start of each job for tools that come and go.
	MoreTools func(context.Context) []Tool
	// ParseManifest, if set, reads a remit-tool.yaml, as config.ParseManifest does.
	// Without it no job can register a tool.
	ParseManifest func([]byte) (Manifest, error)
	// Toolchains are more folders for the sandbox to read.
	Toolchains []string
	// Secrets are supplied by the worker, and take the place of stored ones of the same name.
	Secrets map[string]string
	// Masked are more values to hide wherever they turn up, such as a model's key.
	Masked []string
	// Files, such as the policy's own, cannot be changed by any job.
	Files []string
	// RoutineFolders are folders in which no job can create or change a file directly.
	// A worker adds those that any server on its database follows.
	RoutineFolders []string
	// Revision stands for the settings behind Tools and MoreTools. A worker takes another one for another policy.
	Revision string
}

// OpenContext returns a worker's context that lists the given tools and leaves
// scopes and exec to each job.
func OpenContext(tools []Tool) *jobctx.Context {
	all := []string{jobctx.Everything}
	c := &jobctx.Context{
		Scopes: jobctx.Scopes{Read: all, Write: all, Network: all, Sockets: all, Secrets: all, Exec: jobctx.ExecHost},
	}
	for _, t := range tools {
		c.Tools = append(c.Tools, t.info.Name)
	}
	return c
}
