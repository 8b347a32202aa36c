package tools

import (
	"encoding/json"
	"strings"

	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/jobctx"
)

const (
	// maxSummary bounds the copy of a call's main parameter in events, and a verdict's reason and subject.
	maxSummary = 2 << 10
	// maxError bounds what a call_end says went wrong.
	maxError = 4 * maxSummary
	// maxRemedy bounds a verdict's rule and remedy.
	maxRemedy = 4 << 10
	// maxMoreRemedies bounds the lines for a call's other commands.
	maxMoreRemedies = 16 << 10
)

// announce returns a call's call_start, masked, and the credentials among its parameters.
func (s *session) announce(e jobctx.Event, r *decision) (_ jobctx.Event, credentials []string) {
	v := maskVerdict(s.masker, r.verdict)
	e.Type, e.Summary = jobctx.CallStart, clipped(s.masker.Param(r.summary), maxSummary)
	e.Action = v.Action
	e.Layer = v.Layer
	e.Rule = v.Rule
	e.Requirement = v.Requirement
	e.Reason = v.Reason
	e.Subject = v.Subject
	e.Remedy, e.MoreRemedies = v.Remedy, v.MoreRemedies
	if r.values == nil {
		e.Digest = r.digest()
	}
	e.Params, credentials = s.masker.JSON(r.params)
	if len(e.Params) > maxResult && !s.job.Plan.Overrides.Verbose {
		e.Params = nil
	}
	if r.intent.Shell {
		for _, vars := range []jobctx.Vars{r.env, s.job.Plan.Inputs} {
			_, more := maskVars(s.masker, vars)
			credentials = append(credentials, more...)
		}
	}
	if v.Action != jobctx.Deny && v.Requirement != jobctx.Never {
		e.Uses = s.uses(r)
	}
	return e, credentials
}

// maskVerdict makes a verdict fit to be shown. It masks before it cuts, since half a secret would not be recognised.
func maskVerdict(m *mask.Masker, v jobctx.Verdict) jobctx.Verdict {
	v.Reason = clipped(m.Param(v.Reason), maxSummary)
	v.Subject = clipped(m.Param(v.Subject), maxSummary)
	v.Rule = clipped(v.Rule, maxRemedy)
	v.Remedy = m.Param(v.Remedy)
	if len(v.Remedy) > maxRemedy { // a part of it would be another rule
		v.Remedy = ""
		v.Reason += "; the line that would permit it is too long to show, so write a pattern with *"
	}
	v.MoreRemedies = m.Param(v.MoreRemedies)
	if len(v.MoreRemedies) > maxMoreRemedies {
		v.MoreRemedies = v.MoreRemedies[:max(0, strings.LastIndexByte(v.MoreRemedies[:maxMoreRemedies], '\n'))]
		v.Reason += "; more commands lack a rule than can be shown"
	}
	return v
}

func maskVars(m *mask.Masker, vars jobctx.Vars) (masked jobctx.Vars, credentials []string) {
	if len(vars) == 0 {
		return nil, nil
	}
	doc, _ := json.Marshal(vars) // strings always encode, and masking keeps them strings
	doc, credentials = m.JSON(doc)
	_ = json.Unmarshal(doc, &masked)
	return masked, credentials
}

// uses returns the least that a layer must grant for the call.
func (s *session) uses(r *decision) *jobctx.Uses {
	u := &jobctx.Uses{ByModel: r.ByModel, Scopes: jobctx.Scopes{Secrets: r.secrets}}
	for _, subject := range r.intent.Subjects {
		if subject.Kind == jobctx.Free || subject.Kind == jobctx.Redirection {
			continue
		}
		rule := subject.Rule(r.Tool)
		rule.Pattern = s.masker.Param(rule.Pattern)
		if subject.Requirement == jobctx.Always {
			rule.Action = jobctx.Ask
		}
		u.Rules = append(u.Rules, rule)
	}
	if len(u.Rules) == 0 && len(r.intent.Subjects) > 0 {
		u.Rules = []jobctx.Rule{jobctx.Subject{}.Rule(r.Tool)}
	} else if len(u.Rules) == 0 {
		u.Rules = []jobctx.Rule{{Action: jobctx.Allow, Tool: r.Tool}}
	}
	if r.intent.Shell {
		u.Exec = r.exec
		if r.exec == jobctx.ExecHost {
			return u
		}
	}
	beyond := func(paths []string) (out []string) {
		for _, path := range paths {
			if !fspath.Within(s.workspace, path) && !s.privateTemp(r, path) {
				out = append(out, s.masker.Text(path))
			}
		}
		return out
	}
	u.Read, u.Write = beyond(r.intent.Reads), beyond(r.intent.Writes)
	return u
}
