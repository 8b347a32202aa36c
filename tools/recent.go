package tools

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// recent keeps what a host worked out for its latest job. The jobs of a batch
// share one context, and evaluating it anew was a tenth of a quick job's time.
type recent struct {
	worker, job atomic.Pointer[evaluation]
	listing     atomic.Pointer[listing]
}

// An evaluation is a context's layer for no workspace in particular.
type evaluation struct {
	context *jobctx.Context
	layer   jobctx.Layer
}

// newLayer is jobctx.NewLayer. It shares the permissions of the last call's layer if the context is the very same.
func newLayer(
	last *atomic.Pointer[evaluation], name jobctx.LayerName, c *jobctx.Context, workspace string, now time.Time,
) jobctx.Layer {
	if c != nil && !c.Expires.IsZero() {
		return jobctx.NewLayer(name, c, workspace, now)
	}
	e := last.Load()
	if e == nil || e.context != c {
		e = &evaluation{c, jobctx.NewLayer(name, c, workspace, now)}
		last.Store(e)
	}
	l := e.layer
	l.Scopes.Read, l.Scopes.Write = slices.Clone(l.Scopes.Read), slices.Clone(l.Scopes.Write)
	l.Scopes.Read[0], l.Scopes.Write[0] = workspace, workspace // NewLayer puts it first
	return l
}

// A listing is what a job_start says of some layers and tools.
type listing struct {
	toolbox     toolbox
	admitted    []jobctx.ToolName
	layers      []layer
	permissions []jobctx.Permission
}

// listing returns the permissions of some layers, and the tools that the job's own admit.
func (a *authority) listing(layers []layer) *listing {
	r := &a.host.recent
	// no layer is without its defaults
	same := func(a, b layer) bool { return a.of == b.of && &a.Permissions[0] == &b.Permissions[0] }
	if last := r.listing.Load(); last != nil && slices.EqualFunc(last.layers, layers, same) &&
		slices.Equal(last.toolbox, a.tools) {
		return last
	}
	next := &listing{layers: layers, toolbox: a.tools, admitted: names(a.admitted(a.base))}
	for _, l := range layers {
		for _, p := range l.Permissions {
			p.Of = l.of
			next.permissions = append(next.permissions, p)
		}
	}
	r.listing.Store(next)
	return next
}
