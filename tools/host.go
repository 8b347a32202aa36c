package tools

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/realpath"
	"github.com/remit-run/remit/tools/internal/sandbox"
	"github.com/remit-run/remit/tools/internal/toolchain"
)

// A host is the execution.Host of a policy.
type host struct {
	policy     Policy
	location   resource.Location
	tools      toolbox
	toolchains *toolchain.Set
	recent     recent
	folders    routineFolders
	built      builtTools
	programs   sync.Map // from a programFile to the version that it reports

	mu     sync.Mutex
	masked []string // the stored secrets that masker was made from
	masker *mask.Masker
}

// A toolbox is a set of tools, in the order in which they were given.
type toolbox []*Tool

func (b toolbox) find(name jobctx.ToolName) *Tool {
	if i := slices.IndexFunc(b, func(t *Tool) bool { return t.info.Name == name }); i >= 0 {
		return b[i]
	}
	return nil
}

// with leaves out a tool whose name is taken.
func (b toolbox) with(tools []Tool) toolbox {
	b = slices.Clip(b)
	for i := range tools {
		if tools[i].run != nil && b.find(tools[i].info.Name) == nil {
			b = append(b, &tools[i])
		}
	}
	return b
}

// withoutShadowed leaves out each tool that yields to another of its name.
func withoutShadowed(tools []Tool) []Tool {
	return slices.DeleteFunc(slices.Clone(tools), func(t Tool) bool {
		return t.yields && slices.ContainsFunc(tools, func(o Tool) bool {
			return !o.yields && o.info.Name == t.info.Name
		})
	})
}

// Host is how Remit's own worker and commands put a policy in force. Other
// programs cannot name its types, and hand the policy to worker.New instead.
func (policy Policy) Host(location resource.Location) (execution.Host, error) {
	policy.Tools = withoutShadowed(policy.Tools)
	h := &host{
		policy: policy, location: location,
		tools: toolbox(nil).with(policy.Tools), toolchains: toolchain.Discover(policy.Toolchains),
	}
	if len(h.tools) != len(policy.Tools) {
		return nil, fmt.Errorf("the policy has a tool that tools.New did not make, or two of one name")
	}
	if err := errors.Join(policy.Approval.Validate(), execution.Anchored(policy.Approval)); err != nil {
		return nil, fmt.Errorf("the worker's policy: %w", err)
	}
	h.policy.Files, h.policy.RoutineFolders = realPaths(policy.Files), realPaths(policy.RoutineFolders)
	h.folders.paths, h.folders.steps = h.policy.RoutineFolders, map[*trackedStep]bool{}
	h.masker = h.newMasker(nil)
	return h, nil
}

func realPaths(paths []string) []string {
	var out []string
	for _, path := range paths {
		if abs, err := filepath.Abs(path); err == nil {
			path = abs
		}
		out = append(out, resolved(path))
	}
	return out
}

// resolved returns a path's real form. One that cannot be resolved stays as it is, and then matches no real path.
func resolved(path string) string {
	if real, err := realpath.Resolve("/", path); err == nil {
		return real
	}
	return path
}

func (h *host) newMasker(stored []string) *mask.Masker {
	return (*mask.Masker)(nil).With(slices.Concat(stored, h.policy.Masked,
		slices.Collect(maps.Values(h.policy.Secrets)))...)
}

// maskerFor hides every secret that this worker knows, not only a job's own.
func (h *host) maskerFor(stored []string) *mask.Masker {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !slices.Equal(stored, h.masked) {
		h.masked, h.masker = stored, h.newMasker(stored)
	}
	return h.masker
}

// Probe tries the sandbox. It returns the mechanism that commands get here
// ("namespaces", "landlock" or "none") and what each trial showed.
func (*host) Probe() (mechanism string, findings []resource.Finding) {
	report := sandbox.Probe()
	return string(report.Mechanism), report.Findings
}
