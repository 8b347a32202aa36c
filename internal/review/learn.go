package review

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

// learnJobs is how many of a routine's latest jobs Learn reads.
const learnJobs = 1000

// A learner builds a lesson from calls.
type learner struct {
	resource.Lesson
	// unasked has the learnt rules whose calls ran with no ask, by the written asks and denies that were then in force.
	unasked map[exception]bool
	// refused has the learnt entries of scopes that commands tried to reach, and did not.
	refused []string
	// descendants counts those that have been read.
	descendants int
}

// Learn reads a routine's recorded calls. Those that were denied teach it nothing,
// but what the sandbox refused an allowed command does.
func Learn(ctx context.Context, st *storage.Store, routine string) (resource.Lesson, error) {
	jobs, err := st.Jobs(ctx, resource.JobFilter{Routine: routine, Limit: learnJobs})
	if err != nil {
		return resource.Lesson{}, err
	}
	if len(jobs) == 0 {
		return resource.Lesson{}, refusal.Conflictf(
			"no job of a routine %q is on record; run it once, with autonomy: supervised", routine)
	}
	l := learner{unasked: map[exception]bool{}}
	l.Approval, l.Jobs = &jobctx.Context{Autonomy: jobctx.Strict}, len(jobs)
	for _, job := range slices.Backward(jobs) {
		if err := l.addTree(ctx, st, &job, job.ID); err != nil {
			return resource.Lesson{}, err
		}
	}
	written := jobs[0].Approval
	stored, err := st.Routines(ctx, routine)
	if err != nil {
		return resource.Lesson{}, err
	}
	if len(stored) > 0 && jobs[0].Trigger != jobctx.ByRun {
		written = stored[0].Approval // it may have gained a rule since
	}
	l.finish(cmp.Or(written, &jobctx.Context{}))
	return l.Lesson, nil
}

// addTree learns from a job of the routine's, or from one of its descendants, whose calls its context binds too.
func (l *learner) addTree(ctx context.Context, st *storage.Store, top *jobctx.Job, id jobctx.JobID) error {
	events, err := st.Journal(ctx, id)
	for i := 0; err == nil && i < len(events); i++ {
		l.add(top.Approval, events[i])
		if events[i].Child != "" && !events[i].Inherited {
			err = l.addChild(ctx, st, top, events[i].Child)
		}
	}
	return err
}

func (l *learner) addChild(ctx context.Context, st *storage.Store, top *jobctx.Job, id jobctx.JobID) error {
	if l.descendants++; l.descendants > learnJobs {
		l.Notes = distinct.Append(l.Notes,
			fmt.Sprintf("only the first %d of the jobs that it started were read", learnJobs))
		return nil
	}
	child, err := st.Job(ctx, id)
	if errors.Is(err, refusal.ErrNotFound) { // it has been pruned
		return nil
	}
	if err != nil {
		return err
	}
	l.Notes = distinct.Append(l.Notes,
		"it includes what the jobs that it started did, since its context binds them too")
	own := top.Plan.Workspace
	if workspace := child.Plan.Workspace; workspace != "" && (own == "" || !fspath.Within(own, workspace)) {
		l.Approval.Write = distinct.Append(l.Approval.Write, workspace)
	}
	return l.addTree(ctx, st, top, id)
}

func (l *learner) add(context *jobctx.Context, e jobctx.Event) {
	if e.Type == jobctx.CallStart {
		l.Calls++
	}
	if e.Uses == nil || e.Type != jobctx.CallStart && e.Type != jobctx.CallEnd {
		return
	}
	c, u := l.Approval, new(*e.Uses)
	u.Rules = narrowed(u.Rules, context, e.Params)
	c.Rules = distinct.Append(c.Rules, u.Rules...)
	for _, rule := range u.Rules {
		if u.ByModel {
			c.Rules = distinct.Append(c.Rules, widened(rule)...)
		}
		if rule.Tool == "search" { // it finds only what read_file may read
			c.Rules = distinct.Append(c.Rules, jobctx.Rule{Action: jobctx.Allow, Tool: "read_file"})
		}
	}
	if u.ByModel {
		l.Notes = distinct.Append(l.Notes, widenedNote)
	}
	if context != nil && e.By == "" {
		for _, written := range context.Rules {
			for _, learnt := range u.Rules {
				if written.Action != jobctx.Allow {
					l.unasked[exception{learnt, written}] = true
				}
			}
		}
	}
	l.grant(u.Scopes)
	if u.Refused != nil {
		l.addRefused(*u.Refused)
	}
	if u.Exec == jobctx.ExecHost && context != nil && context.Exec == jobctx.ExecHost {
		c.Exec = jobctx.ExecHost
	}
	if u.Exec == jobctx.ExecSandbox && context != nil && len(context.Read)+len(context.Write) > 0 {
		l.grant(jobctx.Scopes{Read: context.Read, Write: context.Write})
		l.Notes = distinct.Append(l.Notes,
			"read and write are kept as they were, because the files that commands open are not recorded")
	}
}

// grant adds the paths, hosts, secrets and sockets of some scopes to the lesson.
func (l *learner) grant(s jobctx.Scopes) {
	c := l.Approval
	c.Read = distinct.Append(c.Read, s.Read...)
	c.Write = distinct.Append(c.Write, s.Write...)
	c.Network = distinct.Append(c.Network, s.Network...)
	c.Secrets = distinct.Append(c.Secrets, s.Secrets...)
	c.Sockets = distinct.Append(c.Sockets, s.Sockets...)
}

// addRefused grants what the sandbox refused a command that was allowed, and says so, since nobody has yet chosen to.
func (l *learner) addRefused(refused jobctx.Scopes) {
	l.grant(refused)
	l.refused = distinct.Append(l.refused,
		slices.Concat(refused.Read, refused.Write, refused.Network, refused.Sockets)...)
}

// narrowed gives the rules that a call needed the `where` of the written allow that let it through.
func narrowed(needed []jobctx.Rule, written *jobctx.Context, params json.RawMessage) []jobctx.Rule {
	needed = slices.Clone(needed)
	for i := 0; written != nil && i < len(needed); i++ {
		for _, rule := range slices.Backward(written.Rules) {
			candidate := needed[i]
			candidate.Where = rule.Where
			// Parameters that were too large to be recorded possibly match.
			_, possibly := rule.Where.Match(params)
			if possibly && rule.Action == jobctx.Allow && covers(rule, candidate) {
				needed[i] = candidate
				break
			}
		}
	}
	return needed
}

// finish orders the rules so that none cancels another, and keeps the written context's gates and time limits.
func (l *learner) finish(written *jobctx.Context) {
	c := l.Approval
	rank := func(r jobctx.Rule) int {
		switch {
		case r.Pattern == "":
			return 0
		case r.Action == jobctx.Allow:
			return 1
		}
		return 2
	}
	slices.SortStableFunc(c.Rules, func(a, b jobctx.Rule) int { return cmp.Compare(rank(a), rank(b)) })
	if slices.Contains(c.Rules, jobctx.Rule{Action: jobctx.Ask, Tool: "shell"}) {
		l.Notes = append(l.Notes,
			"some shell text could run anything, so no pattern covers it: it asks, and so does any new command")
	}
	l.keepGates(written.Rules)
	if written.Autonomy == jobctx.Confirm {
		c.Autonomy = jobctx.Confirm // it is as strict, and its asks were written too
	}
	var wide []string
	for _, r := range c.Rules {
		if r.Action == jobctx.Allow && strings.Contains(r.Pattern, "*") {
			wide = append(wide, r.Target())
		}
	}
	if wide != nil {
		l.Notes = append(l.Notes, "a * stands for a glob or a variable, and matches any text, "+
			"so these allow more than ran: "+strings.Join(wide, ", "))
	}
	if l.refused != nil {
		l.Notes = append(l.Notes, "commands tried to reach these and the sandbox refused, "+
			"so keep only those that the routine should have: "+strings.Join(l.refused, ", "))
	}
	c.OnUntrusted, c.Resources = written.OnUntrusted, written.Resources
	c.AskTimeout, c.Expires, c.Approvers = written.AskTimeout, written.Expires, written.Approvers
	c.Read = slices.DeleteFunc(outermost(c.Read), jobctx.Scopes{Read: c.Write}.Reads)
	c.Write = outermost(c.Write)
	for _, list := range []*[]string{&c.Read, &c.Write, &c.Network, &c.Sockets, &c.Secrets} {
		slices.Sort(*list)
		if len(*list) == 0 {
			*list = nil
		}
	}
}

// An exception is a learnt rule, and a written ask or deny that did not stop its calls.
type exception struct{ learnt, written jobctx.Rule }

// keepGates keeps every written ask and deny, in their order. Each learnt rule takes the place of the written
// allow that decided its calls, so that it lifts no more of them than that did.
func (l *learner) keepGates(written []jobctx.Rule) {
	after := make([][]jobctx.Rule, len(written)+1) // after[i] stand after the first i written rules
	for _, learnt := range l.Approval.Rules {
		i := len(written)
		for i > 0 && !covers(written[i-1], learnt) {
			i--
		}
		if i == 0 || written[i-1].Action == jobctx.Allow {
			after[i] = append(after[i], learnt)
			continue
		}
		// A gate covers it. If its calls ran all the same, a later allow spelt them another way, such as ./file.
		if l.unasked[exception{learnt, written[i-1]}] && !strings.Contains(learnt.Pattern, "*") {
			after[i] = append(after[i], learnt)
		}
	}
	for i := range after {
		after[i] = withoutCovered(after[i])
	}
	rules := after[0]
	for i, rule := range written {
		if rule.Action != jobctx.Allow {
			rules = append(rules, rule)
		}
		rules = append(rules, after[i+1]...)
	}
	l.Approval.Rules = rules
}

// covers reports whether a written rule matches every call that a learnt one does.
func covers(written, learnt jobctx.Rule) bool {
	written.Action, learnt.Action = jobctx.Deny, jobctx.Allow // only rules of different actions cancel each other
	return written.Cancels(learnt)
}

func outermost(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return slices.ContainsFunc(paths, func(root string) bool {
			return root != path && (jobctx.Scopes{Read: []string{root}}).Reads(path)
		})
	})
}
