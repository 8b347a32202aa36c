package jobctx

import (
	"slices"

	"github.com/remit-run/remit/internal/fspath"
)

// An Origin says where an inherited layer comes from.
type Origin struct {
	Caller Caller
	// Role is the name that the layer had there.
	Role LayerName
	// Workspace is the real path at which its relative patterns start. It is empty if that was a scratch folder.
	Workspace string
	// Scratch is the heir's scratch folder, if it has one. Relative patterns start there too.
	Scratch string
}

// String names the layer for a person.
func (o *Origin) String() string { return "the " + string(o.Role) + " layer of " + o.Caller.String() }

// HandDown returns an ancestor's layer as one of its descendant's.
func (l Layer) HandDown(from Origin) Layer {
	from.Role = l.Name
	l.Name, l.Origin, l.Permissions = ParentLayer, &from, slices.Clone(l.Permissions)
	for i := range l.Permissions {
		l.Permissions[i].Layer = ParentLayer
	}
	return l
}

// Role returns the layer's name or, if it is inherited, the name that it had at first.
func (l Layer) Role() LayerName {
	if l.Origin != nil {
		return l.Origin.Role
	}
	return l.Name
}

// Attribute returns one of the layer's verdicts with the ancestor named, if the layer has one.
func (l Layer) Attribute(v Verdict) Verdict {
	if l.Origin != nil {
		v.Reason += "; this comes from " + l.Origin.String()
	}
	return v
}

// seen returns a subject as the ancestor would see it, so that a job cannot
// slip past a relative pattern by starting a child in another folder.
func (o *Origin) seen(s *Subject) *Subject {
	if o == nil || s.Path == "" || o.Scratch != "" && fspath.Within(o.Scratch, s.Path) {
		return s
	}
	moved, there := *s, Subject{Text: s.Path}
	if o.Workspace != "" {
		there = PathSubject(o.Workspace, s.Path)
	}
	moved.Text, moved.Lead = there.Text, there.Lead
	return &moved
}
