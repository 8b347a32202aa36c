package view

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/describe"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/jobctx"
)

// Verdict writes a verdict with its layer and rule.
func (p *Printer) Verdict(margin string, v jobctx.Verdict) {
	word := map[jobctx.Action]Span{jobctx.Allow: {Good, "allowed"}, jobctx.Ask: {Warn, "asks"}}[v.Action]
	p.Line(Text(margin), cmp.Or(word, Span{Bad, "denied"}),
		S(" by the %s layer, rule %q: %s", v.Layer, v.Rule, v.Reason))
	if v.Action != jobctx.Allow && v.Subject != "" {
		p.Line(S("%sabout: ", margin).In(Faint), Text(brief(v.Subject, 2*maxTitle)))
	}
}

// Refusal writes a denial with the tools that are allowed and the lines to add.
// File is the routine's, and step counts from 1.
func (p *Printer) Refusal(margin string, v jobctx.Verdict, allowed []jobctx.ToolName, file string, step int) {
	p.Verdict(margin, v)
	// Every context allows give_up, which is of no use in place of a call that was denied.
	allowed = slices.DeleteFunc(slices.Clone(allowed), func(tool jobctx.ToolName) bool { return tool == "give_up" })
	p.Line(S("%sallowed tools: ", margin).In(Faint), Text(cmp.Or(List(allowed), "none")))
	if v.Remedy == "" {
		return
	}
	key := map[jobctx.LayerName]string{
		jobctx.WorkerLayer: "approval", jobctx.JobLayer: "approval", jobctx.StepLayer: "the step's limit",
		jobctx.ParentLayer: "that layer",
	}[v.Layer]
	unnamed := "the routine"
	if v.Layer == jobctx.WorkerLayer {
		file, unnamed = p.PolicyFile, "the worker's policy file"
	}
	if v.Layer == jobctx.ParentLayer {
		file, unnamed = "", "the ancestor's file"
	}
	if v.Layer != jobctx.StepLayer {
		step = 0
	}
	file = cmp.Or(placeIn(file, step, v.Remedy), unnamed)
	switch {
	case key == "":
		p.LineIn(Faint, "%sno file can lift the %s layer", margin, v.Layer)
		return
	case strings.HasPrefix(v.Remedy, "- "):
		p.LineIn(Faint, "%sto permit it, add this at the end of rules, under %s, in %s:", margin, key, file)
	default:
		p.LineIn(Faint, "%sto permit it, add this under %s in %s:", margin, key, file)
	}
	for line := range strings.Lines(v.Remedy + "\n" + v.MoreRemedies) {
		p.Linef("%s  %s", margin, strings.TrimSuffix(line, "\n"))
	}
}

// Scopes writes what a call may touch.
func (p *Printer) Scopes(margin string, s jobctx.Scopes) {
	if s.Exec == jobctx.ExecHost {
		p.LineIn(Warn, "%sruns on the host: any file and any host that the worker's user can reach", margin)
	}
	for _, scope := range []struct {
		label string
		list  []string
	}{{"writes", s.Write}, {"reads", s.Read}, {"network", s.Network}, {"secrets", s.Secrets}} {
		if len(scope.list) > 0 || s.Exec == jobctx.ExecSandbox && scope.label != "reads" {
			p.Line(S("%s%s: ", margin, scope.label).In(Faint), Text(cmp.Or(List(scope.list), "none")))
		}
	}
	if len(s.Sockets) > 0 {
		p.Line(S("%ssockets: ", margin).In(Faint), Text(List(s.Sockets)))
	}
	if bounds := s.Resources.String(); bounds != "" {
		p.Line(S("%sresources: ", margin).In(Faint), Text(bounds))
	}
}

// Overrides writes those in force at a time, as `remit set` takes them.
func Overrides(o jobctx.Overrides, now time.Time) string {
	var parts []string
	for _, pair := range [][2]string{{"autonomy", string(o.Autonomy)}, {"exec", string(o.Exec)}, {"node", o.Node}} {
		if pair[1] != "" {
			parts = append(parts, pair[0]+"="+pair[1])
		}
	}
	if o.Verbose {
		parts = append(parts, "verbose=true")
	}
	if o.ElevatedUntil.After(now) {
		parts = append(parts, "elevated until "+When(o.ElevatedUntil))
	}
	return strings.Join(parts, " ")
}

// Vars writes each variable as a field.
func (p *Printer) Vars(label string, vars jobctx.Vars) {
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		p.Field(label, S("%s=%s", name, vars[name]))
	}
}

// Ask writes a request in full: nothing of the call is cut.
func (p *Printer) Ask(a jobctx.Approval) {
	p.Line(S("ask %s", a.ID).In(Warn), S("  %s, job %s, call %s", a.Routine, a.Job, a.Call))
	p.Field("tool", Text(a.Tool).In(Strong))
	for _, param := range describe.Params(a.Params) {
		if !strings.Contains(param.Text, "\n") {
			p.Field(param.Label+" ", Span{Strong, cmp.Or(param.Text, `""`)})
			continue
		}
		lines := strings.Count(strings.TrimSuffix(param.Text, "\n"), "\n") + 1
		p.Field(param.Label+" ", Text(plain.Count(lines, "line")).In(Faint))
		p.Block("    | ", Normal, param.Text)
	}
	for _, fact := range describe.Ask(a) {
		p.Field(fact.Label, factText(fact))
	}
	p.diff(a.Diff)
	for _, part := range a.Evidence() {
		p.LineIn(Strong, "  %s:", part.Title)
		for _, fact := range part.Facts {
			p.Line(S("    %-11s", fact.Label).In(Faint), factText(fact))
		}
		p.diff(part.Diff)
	}
	if a.ByModel {
		p.Field("chosen by", S("a model, whose words nobody has verified"))
		p.Block("    > ", Faint, a.Said)
	}
	if a.State == jobctx.Pending {
		p.Field("expires", Time(a.ExpiresAt))
	} else {
		p.Field("outcome", S("%s at %s", describe.Answer(a.State, a.DecidedBy, ""), When(a.DecidedAt)))
	}
}

func factText(fact jobctx.Fact) Span {
	if fact.Warning {
		return Span{Warn, fact.Text}
	}
	return Span{Normal, fact.Text}
}

func (p *Printer) diff(text string) {
	for line := range strings.Lines(text) {
		p.Block("    | ", map[byte]Tone{'+': Good, '-': Bad}[line[0]], line)
	}
}

// Title returns a call's tool and the start of its main parameter.
func Title(tool jobctx.ToolName, summary string) string {
	return strings.TrimSpace(string(tool) + " " + brief(summary, maxTitle))
}
