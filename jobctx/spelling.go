package jobctx

import (
	"slices"
	"strings"
)

// settleSteered returns a call's subjects, with a mark on each Steered one that no layer spells out.
func settleSteered(layers []Layer, call *Call) []Subject {
	subjects := call.Subjects
	for i := range call.Subjects {
		s := &call.Subjects[i]
		if s.Kind != Steered || slices.ContainsFunc(layers, func(l Layer) bool { return l.spellsOut(call.Tool, s) }) {
			continue
		}
		if &subjects[0] == &call.Subjects[0] {
			subjects = slices.Clone(subjects)
		}
		subjects[i].Requirement, subjects[i].unspelt = Always, true
	}
	return subjects
}

func (l *Layer) spellsOut(tool ToolName, s *Subject) bool {
	return slices.ContainsFunc(l.Permissions, func(p Permission) bool {
		return (p.Action == Allow || p.Action == Ask) && p.rule().names(tool) && s.speltBy(p.Pattern)
	})
}

// lacking returns the lines that would permit the subjects which no rule of the layer matches, less one line.
func (l *Layer) lacking(call *Call, subjects []Subject, known string) string {
	var lines []string
	listed := map[string]bool{known: true}
	for i := range subjects {
		f := l.judge(call, &subjects[i])
		if f.action != Deny || !f.subject.needsRule() || f.by != nil && f.by.Pattern != "" {
			continue
		}
		if line := f.subject.Rule(call.Tool).Line(); !listed[line] {
			lines, listed[line] = append(lines, line), true
		}
	}
	return strings.Join(lines, "\n")
}
