package tools

import (
	"errors"
	"os"
	"slices"

	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/tools/internal/sandbox"
)

// confine returns the sandbox of a shell call, without its command or network.
func (a *authority) confine(r *decision) sandbox.Command {
	scopes, h := r.scopes(), a.host

	c := sandbox.Command{
		Dir:        a.workspace,
		Read:       slices.DeleteFunc(scopes.Read, a.hidden),
		Write:      append(slices.DeleteFunc(scopes.Write, a.hidden), a.cacheHome()),
		Toolchains: h.toolchains.Read(), Hidden: existing(h.location.Private), Frozen: h.policy.Files,
		FrozenDirs: h.folders.list(), Resources: scopes.Resources,
	}
	if r.offline == nil { // a service behind a socket can reach the network too
		c.Sockets = scopes.Sockets
	}
	if a.job.Plan.Workspace == "" {
		// A wide scope holds the scratch folder too, but must name it to reach into the data folder.
		c.Read = append(c.Read, a.workspace)
		if inAny(c.Write, a.workspace) {
			c.Write = append(c.Write, a.workspace)
		}
	}
	for _, path := range slices.Concat(c.Read, c.Write) {
		if inAny(a.own(), path) {
			c.Own = distinct.Append(c.Own, path)
		}
	}
	return c
}

// cacheHome is the home folder of a routine's sandboxed commands.
func (a *authority) cacheHome() string {
	return a.host.location.Home(a.job.Routine, a.job.Plan.File)
}

// own lists the parts of the data folder that are this job's.
func (a *authority) own() []string {
	own := []string{a.cacheHome()}
	if a.job.Plan.Workspace == "" {
		own = append(own, a.workspace)
	}
	return own
}

// hidden reports whether a path is among Remit's own data, and not this job's part of it.
func (a *authority) hidden(path string) bool {
	return inAny(a.host.location.Private, path) && !inAny(a.own(), path)
}

func existing(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		_, err := os.Lstat(path)
		return errors.Is(err, os.ErrNotExist)
	})
}
