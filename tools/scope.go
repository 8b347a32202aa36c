package tools

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/egress"
	"github.com/remit-run/remit/tools/internal/sandbox"
)

// kernelFolders show the worker's own process, environment included.
var kernelFolders = []string{"/proc", "/sys", "/dev"}

// outside returns the denial of a call that does not fit the scopes, or nil.
func (a *authority) outside(r *decision) *jobctx.Verdict {
	if a.job.Plan.Workspace != "" && inAny(a.host.location.Private, a.workspace) {
		return protected(a.workspace, "a workspace cannot lie in Remit's data folder")
	}
	for _, l := range r.layers {
		if l.refusal != nil {
			return new(*l.refusal)
		}
		for _, name := range r.secrets {
			if !l.Scopes.Uses(name) {
				return l.outOfScope("secrets", name, "the secret "+name)
			}
		}
		if r.intent.Shell && r.exec == jobctx.ExecHost && l.Scopes.Exec != jobctx.ExecHost {
			return &jobctx.Verdict{
				Action: jobctx.Deny, Layer: l.Name, Rule: "exec scope", Remedy: "exec: host",
				Reason: "the job runs its shell on the host, and this layer allows only the sandbox",
			}
		}
	}
	for _, address := range r.intent.Hosts {
		if miss := r.unreachable(address); miss != nil {
			return miss
		}
	}
	if r.intent.Shell && r.exec == jobctx.ExecHost {
		return unenforceable(sandbox.Command{Host: true, Resources: r.scopes().Resources}) // no other scope binds it
	}
	for i, path := range slices.Concat(r.intent.Writes, r.intent.Reads) {
		if miss := a.outsidePath(r, path, i < len(r.intent.Writes)); miss != nil && !a.privateTemp(r, path) {
			return miss
		}
	}
	if r.intent.Shell {
		return unenforceable(a.confine(r))
	}
	return nil
}

// unenforceable returns the denial of a command whose limits this machine cannot keep, or nil.
func unenforceable(command sandbox.Command) *jobctx.Verdict {
	err := sandbox.Check(command)
	if err == nil {
		return nil
	}
	v := &jobctx.Verdict{Action: jobctx.Deny, Layer: jobctx.WorkerLayer, Rule: "sandbox", Reason: err.Error()}
	if cannot, ok := errors.AsType[*sandbox.UnenforceableError](err); ok {
		v.Reason = cannot.Reason + "; " + cannot.Remedy
	}
	return v
}

// privateTemp reports whether a path is in the sandbox's own /tmp, and not in a scope that is mounted there.
func (a *authority) privateTemp(r *decision, path string) bool {
	return r.intent.Shell && fspath.Within("/tmp", path) && !inAny(a.host.location.Private, path) &&
		!r.scopes().Reads(path)
}

func (a *authority) outsidePath(r *decision, path string, write bool) *jobctx.Verdict {
	switch {
	case a.hidden(path):
		return protected(path, "no scope reaches Remit's own data")
	case write && slices.Contains(a.host.policy.Files, path):
		return protected(path, "no job may change the worker's policy or settings")
	case write && slices.Contains(a.host.folders.list(), filepath.Dir(path)):
		return protected(path, "no job may create or change a file directly in the routines folder; use a sub-folder")
	case !r.intent.Shell && inAny(kernelFolders, path):
		return protected(path, "file tools do not reach the kernel's folders")
	}
	for _, l := range r.layers {
		if write && !l.Scopes.Writes(path) {
			if l.limit && fspath.Within(a.workspace, path) {
				path, _ = filepath.Rel(a.workspace, path) // it lies within
			}
			return l.outOfScope("write", path, path)
		}
		if !l.Scopes.Reads(path) {
			return l.outOfScope("read", path, path)
		}
	}
	return nil
}

func inAny(roots []string, path string) bool {
	return slices.ContainsFunc(roots, func(root string) bool { return fspath.Within(root, path) })
}

func protected(path, why string) *jobctx.Verdict {
	return &jobctx.Verdict{
		Action: jobctx.Deny, Layer: jobctx.WorkerLayer, Rule: "protected path", Reason: why, Subject: path,
	}
}

func outOfScope(name jobctx.LayerName, scope, entry, what string) *jobctx.Verdict {
	return &jobctx.Verdict{
		Action: jobctx.Deny, Layer: name, Rule: scope + " scope", Subject: entry,
		Reason: fmt.Sprintf("%s is outside the %s's %s scope", what, name, scope),
		Remedy: fmt.Sprintf("%s: [%q]", scope, entry),
	}
}

// scopes returns the files, sockets and resources that all layers grant, with the job's network entries and the
// call's secrets.
func (r *decision) scopes() jobctx.Scopes {
	s := jobctx.Scopes{Read: []string{"/"}, Write: []string{"/"}, Secrets: r.secrets, Exec: r.exec}
	s.Sockets = []string{"/"}
	for _, l := range r.layers {
		s.Sockets, s.Resources = intersect(s.Sockets, l.Scopes.Sockets), s.Resources.Within(l.Scopes.Resources)
		s.Read, s.Write = intersect(s.Read, l.Scopes.Read), intersect(s.Write, l.Scopes.Write)
		if l.Name == jobctx.JobLayer {
			s.Network = l.Scopes.Network
		}
	}
	s.Write = intersect(s.Write, s.Read)
	s.Network = slices.DeleteFunc(slices.Clone(s.Network), func(entry string) bool {
		if strings.ContainsAny(entry, "*@") {
			return slices.ContainsFunc(r.layers, func(l layer) bool { return len(l.Scopes.Network) == 0 })
		}
		return r.access(parseEntry(entry)) == egress.Refused
	})
	return s
}

func intersect(a, b []string) []string {
	if slices.Contains(b, jobctx.Everything) {
		return a
	}
	both := slices.Concat(a, b)
	both = slices.DeleteFunc(both, func(path string) bool { return !inAny(a, path) || !inAny(b, path) })
	slices.Sort(both)
	return slices.Compact(both)
}
