package review

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

// learnJobs is how many of a routine's latest jobs Learn reads.
const learnJobs = 1000

// A Lesson is the smallest strict context that covers the calls of a routine that ran.
type Lesson struct {
	Approval *jobctx.Context `json:"approval"`
	Jobs     int             `json:"jobs"`
	Calls    int             `json:"calls"`
	// Notes say where the context had to be wider than what was seen.
	Notes []string `json:"notes,omitzero"`
}

// Learn reads a routine's recorded calls. Those that were denied teach it nothing.
func Learn(ctx context.Context, st *storage.Store, routine string) (Lesson, error) {
	jobs, err := st.Jobs(ctx, storage.Filter{Routine: routine, Limit: learnJobs})
	if err != nil {
		return Lesson{}, err
	}
	if len(jobs) == 0 {
		return Lesson{}, refusal.Conflict(fmt.Sprintf("no job of a routine %q is on record; run it once, with autonomy: supervised", routine))
	}
	l := Lesson{Approval: &jobctx.Context{Autonomy: jobctx.Strict}, Jobs: len(jobs)}
	for _, job := range slices.Backward(jobs) {
		events, err := st.Journal(ctx, job.ID)
		if err != nil {
			return Lesson{}, err
		}
		for _, e := range events {
			l.add(job.Approval, e)
		}
	}
	l.finish(jobs[0].Approval)
	return l, nil
}

func (l *Lesson) add(context *jobctx.Context, e jobctx.Event) {
	if e.Type == jobctx.CallStart {
		l.Calls++
	}
	if e.Uses == nil || e.Type != jobctx.CallStart && e.Type != jobctx.CallEnd {
		return
	}
	c, u := l.Approval, e.Uses
	c.Rules = union(c.Rules, u.Rules)
	c.Read, c.Write, c.Network, c.Secrets = union(c.Read, u.Read), union(c.Write, u.Write), union(c.Network, u.Network), union(c.Secrets, u.Secrets)
	if u.Exec == jobctx.ExecHost && context != nil && context.Exec == jobctx.ExecHost {
		c.Exec = jobctx.ExecHost
	}
	if u.Exec == jobctx.ExecSandbox && context != nil && len(context.Read)+len(context.Write) > 0 {
		c.Read, c.Write = union(c.Read, context.Read), union(c.Write, context.Write)
		l.Notes = union(l.Notes, []string{"read and write are kept as they were, because the files that commands open are not recorded"})
	}
}

// finish orders the rules so that none cancels another, and keeps the latest job's time limits.
func (l *Lesson) finish(latest *jobctx.Context) {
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
		l.Notes = append(l.Notes, "some shell text could run anything, so no pattern covers it: it asks, and so does any new command")
	}
	var wide []string
	for _, r := range c.Rules {
		if r.Action == jobctx.Allow && strings.Contains(r.Pattern, "*") {
			wide = append(wide, r.Target())
		}
	}
	if wide != nil {
		l.Notes = append(l.Notes, "a * stands for a glob, a variable or itself, and matches any text, so these allow more than ran: "+strings.Join(wide, ", "))
	}
	if latest != nil {
		c.AskTimeout, c.Expires = latest.AskTimeout, latest.Expires
		if wide != nil {
			l.keepDenies(latest.Rules)
		}
	}
	c.Read = slices.DeleteFunc(outermost(c.Read), jobctx.Scopes{Read: c.Write}.Reads)
	c.Write = outermost(c.Write)
	for _, list := range []*[]string{&c.Read, &c.Write, &c.Network, &c.Secrets} {
		if slices.Sort(*list); len(*list) == 0 {
			*list = nil
		}
	}
}

// keepDenies adds the denies that a wildcard might lift. A learnt rule that was an exception to one comes after it again.
func (l *Lesson) keepDenies(rules []jobctx.Rule) {
	c := l.Approval
	for _, deny := range rules {
		if deny.Action != jobctx.Deny {
			continue
		}
		var before, after []jobctx.Rule
		for _, r := range c.Rules {
			if deny.Cancels(r) {
				after = append(after, r)
			} else {
				before = append(before, r)
			}
		}
		c.Rules = slices.Concat(before, []jobctx.Rule{deny}, after)
	}
}

func outermost(paths []string) []string {
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool {
		return slices.ContainsFunc(paths, func(root string) bool { return root != path && (jobctx.Scopes{Read: []string{root}}).Reads(path) })
	})
}

func union[T comparable](have, more []T) []T {
	for _, item := range more {
		if !slices.Contains(have, item) {
			have = append(have, item)
		}
	}
	return have
}
