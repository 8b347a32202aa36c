package routines

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/template"
	"github.com/remit-run/remit/jobctx"
)

// A Link says that a job of one routine leads to a job of another: by a step's `run`, or by the other's `after`.
type Link struct {
	From, To string
	After    bool
	// Place is the file and line that says so.
	Place string
}

// Named returns the routine that the link's owner names.
func (l Link) Named() string {
	if l.After {
		return l.From
	}
	return l.To
}

// Unknown says that the routine which the link names is not stored.
func (l Link) Unknown() string {
	text := fmt.Sprintf("%s: there is no routine %q; correct the name, or `remit apply` that routine's file",
		l.Place, l.Named())
	if !l.After {
		text += "; a command goes under `shell`"
	}
	return text
}

// Links returns those that a routine declares, but for any whose name is a template.
func Links(r *jobctx.Routine) (links []Link) {
	owner := cmp.Or(r.File, r.Name)
	if r.After != "" {
		links = append(links, Link{From: r.After, To: r.Name, After: true, Place: cmp.Or(r.AfterSource, owner)})
	}
	steps := r.AllSteps()
	for i := range steps {
		if name := template.RoutineRunBy(&steps[i]); name != "" {
			links = append(links, Link{From: r.Name, To: name, Place: cmp.Or(steps[i].Source, owner)})
		}
	}
	return links
}

// A Graph has the links of some routines, by the routine that declares them.
type Graph map[string][]Link

// NewGraph returns the graph of stored routines, once some have been replaced or added.
func NewGraph(stored []resource.Routine, fresh ...jobctx.Routine) Graph {
	g := Graph{}
	for i := range stored {
		if stored[i].Paused != resource.Removed {
			g[stored[i].Name] = Links(&stored[i].Routine)
		}
	}
	for i := range fresh {
		g[fresh[i].Name] = Links(&fresh[i])
	}
	return g
}

// Faults returns, for each of some routines that has one,
// a link of its own that closes a cycle or makes too deep a tree.
func (g Graph) Faults(names ...string) map[string]error {
	w := walker{onward: map[string][]Link{}, callers: map[string][]Link{}, below: chains{}, above: chains{}}
	for _, owner := range slices.Sorted(maps.Keys(g)) {
		for _, link := range g[owner] {
			w.onward[link.From] = append(w.onward[link.From], link)
			w.callers[link.To] = append(w.callers[link.To], link)
		}
	}
	faults := map[string]error{}
	for _, name := range names {
		for _, link := range g[name] {
			if fault := w.fault(link); fault != "" && faults[name] == nil {
				faults[name] = refusal.Invalidf("%s: %s", link.Place, fault)
			}
		}
	}
	return faults
}

// A walker follows the links of a graph.
type walker struct {
	onward, callers map[string][]Link
	below, above    chains
}

func (w walker) fault(link Link) string {
	if back := w.path(link.To, link.From, map[string]bool{}); back != nil {
		return fmt.Sprintf("%s → %s is a cycle, which would never end; take out one `run` or `after` in it",
			link.From, strings.Join(back, " → "))
	}
	if link.After {
		return ""
	}
	line := slices.Clone(w.above.longest(link.From, w.callers, func(l Link) string { return l.From }))
	slices.Reverse(line)
	line = append(line, w.below.longest(link.To, w.onward, func(l Link) string { return l.To })...)
	if len(line) > jobctx.MaxLevels {
		return fmt.Sprintf("%s is %d levels of jobs, and the most is %d; move a routine's steps into its caller",
			strings.Join(line, " → "), len(line), jobctx.MaxLevels)
	}
	return ""
}

// path returns the routines that lead from one to another, both included, or nil.
func (w walker) path(from, to string, seen map[string]bool) []string {
	if from == to {
		return []string{to}
	}
	if seen[from] {
		return nil
	}
	seen[from] = true
	for _, link := range w.onward[from] {
		if rest := w.path(link.To, to, seen); rest != nil {
			return append([]string{from}, rest...)
		}
	}
	return nil
}

// chains remembers the longest chain of `run` that starts at each routine, in one direction.
type chains map[string][]string

func (c chains) longest(start string, links map[string][]Link, next func(Link) string) []string {
	if chain, known := c[start]; known {
		return chain
	}
	c[start] = nil // a cycle elsewhere ends here, and is its own routines' fault
	var rest []string
	for _, link := range links[start] {
		if link.After {
			continue
		}
		if chain := c.longest(next(link), links, next); len(chain) > len(rest) {
			rest = chain
		}
	}
	c[start] = append([]string{start}, rest...)
	return c[start]
}
