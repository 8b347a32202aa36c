// Package lint finds what is valid in a routine or a policy, but probably not what was meant.
package lint

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/cron"
	"github.com/remit-run/remit/jobctx"
)

// Routine returns the warnings about a routine.
func Routine(r jobctx.Routine) []string {
	now := time.Now()
	patterns := sync.OnceValue(func() map[string]bool { return stepPatterns(r.AllSteps()) })
	needed := func(pattern string) bool { return patterns()[pattern] }
	warnings := contextWarnings("approval", r.Approval, needed, now)
	for i, step := range r.AllSteps() {
		key, inFinally := fmt.Sprintf("steps[%d]", i+1), i >= len(r.Steps)
		if inFinally {
			key = fmt.Sprintf("finally[%d]", i+1-len(r.Steps))
		}
		warnings = append(warnings, contextWarnings(key+".limit", step.Limit, needed, now)...)
		for _, warning := range stepWarnings(r, step, inFinally) {
			warnings = append(warnings, key+"."+warning)
		}
	}
	warnings = append(warnings, workflowWarnings(r)...)
	if !r.At.IsZero() && r.At.Before(now) {
		warnings = append(warnings, "at: "+r.At.Format(time.RFC3339)+" is in the past")
	}
	if schedule, err := cron.Parse(r.Schedule, r.Timezone); err == nil {
		if doubt := schedule.Warning(); doubt != "" {
			warnings = append(warnings, "schedule: "+doubt)
		}
		if schedule.Next(now).IsZero() {
			warnings = append(warnings, "schedule: it never fires, because the clock skips every time that it names")
		}
	}
	if r.Schedule == "" && r.At.IsZero() && (r.Jitter != 0 || r.Catchup != "" || r.CatchupWindow != 0) {
		warnings = append(warnings, "jitter, catchup and catchup_window have no effect without a schedule")
	}
	return warnings
}

// Policy returns the warnings about a worker's policy.
func Policy(p config.Policy) []string {
	if p.Approval == nil {
		return []string{"the policy has no approval block, so only tools that need no approval will run"}
	}
	warnings := contextWarnings("approval", p.Approval, func(string) bool { return false }, time.Now())
	return append(warnings, pathWarnings("toolchains", p.Toolchains)...)
}

// contextWarnings casts no doubt on a shell pattern that is needed by a step.
func contextWarnings(
	key string, c *jobctx.Context, needed func(pattern string) bool, now time.Time,
) (warnings []string) {
	if c == nil {
		return nil
	}
	if !c.Expires.IsZero() && !now.Before(c.Expires) {
		warnings = append(warnings, fmt.Sprintf("%s.expires: it expired at %s, "+
			"so it allows only tools that need no approval", key, c.Expires.Format(time.RFC3339)))
	}
	warnings = slices.Concat(warnings, pathWarnings(key+".read", c.Read), pathWarnings(key+".write", c.Write))
	warnings = append(warnings, socketWarnings(key+".sockets", c.Sockets)...)
	for i, rule := range c.Rules {
		if why := doubt(rule); why != "" && !needed(rule.Pattern) {
			warnings = append(warnings, fmt.Sprintf("%s.rules[%d]: %q will hardly ever match: %s", key, i+1, rule, why))
		}
	}
	// Comparing how patterns start first keeps ten thousand rules quick.
	starts := make([]string, len(c.Rules))
	for i, rule := range c.Rules {
		start, _, _ := strings.Cut(rule.Pattern, "*")
		starts[i] = strings.TrimSuffix(start, " ")
	}
	for i, earlier := range c.Rules {
		for j := i + 1; j < len(c.Rules); j++ {
			if strings.HasPrefix(earlier.Pattern, starts[j]) && c.Rules[j].Cancels(earlier) {
				warnings = append(warnings, fmt.Sprintf("%s.rules[%d]: %q never decides, "+
					"because the later %q cancels it; the last matching rule wins, so put the broader rule first",
					key, i+1, earlier, c.Rules[j]))
				break
			}
		}
	}
	return warnings
}
