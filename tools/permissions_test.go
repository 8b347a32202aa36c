package tools_test

import (
	"context"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/scheduler"
	"github.com/remit-run/remit/tools"
)

// recompute decides a call from a job_start's permissions as docs/events.md says, sharing no code with the gate.
func recompute(permissions []jobctx.Permission, tool, subject string, requirement jobctx.Requirement) jobctx.Action {
	matches := func(pattern, text string) bool {
		expr := strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*")
		if bare, optional := strings.CutSuffix(expr, " .*"); optional {
			expr = bare + "( .*)?"
		}
		return regexp.MustCompile("^" + expr + "$").MatchString(text)
	}
	last := map[string]jobctx.Action{}
	for _, p := range permissions {
		named := matches(string(p.Tool), tool) || p.Action != jobctx.Allow && !p.Confirm && p.Pattern != "" && tool == "write_file" && p.Tool == "apply_patch"
		if named && (p.Requirement == "" || p.Requirement == requirement) && (p.Pattern == "" || matches(p.Pattern, subject)) {
			last[string(p.Layer)+p.Of] = p.Action
		}
	}
	verdicts := slices.Collect(maps.Values(last))
	for _, action := range []jobctx.Action{jobctx.Deny, jobctx.Ask} {
		if slices.Contains(verdicts, action) {
			return action
		}
	}
	return jobctx.Allow
}

func TestPermissionsInJobStartGiveTheGatesVerdict(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 7))
	pick := func(items ...string) string { return items[rng.IntN(len(items))] }
	random := func() *jobctx.Context {
		c := &jobctx.Context{Autonomy: jobctx.Autonomy(pick("", "supervised", "autonomous", "autonomous", "confirm")), Scopes: jobctx.Scopes{Write: []string{"*"}}}
		for range rng.IntN(3) {
			c.Tools = append(c.Tools, jobctx.ToolName(pick("write_file", "risky", "*")))
		}
		for range rng.IntN(3) {
			c.Rules = append(c.Rules, jobctx.Rule{
				Action: jobctx.Action(pick("allow", "allow", "ask", "deny")), Tool: jobctx.ToolName(pick("write_file", "apply_patch", "risky", "time", "*")),
				Pattern: pick("", "a*", "*b", "a *", "*"),
			})
		}
		return c
	}
	risky := define(t, tools.Definition[struct{}]{Name: "risky"}, func(context.Context, *tools.Call) (string, error) { return "", nil })
	seen := map[jobctx.Action]int{}
	for range 8 {
		r := newRig(t, random(), risky)
		for range 30 {
			tool, subject, requirement, with := pick("write_file", "write_file", "risky", "time"), "", jobctx.Never, ""
			switch tool {
			case "write_file":
				subject, requirement = pick("a", "ab", "a b", "c"), jobctx.UnlessAutoApproved
				with = string(writing(subject).Params)
				r.must(os.RemoveAll(filepath.Join(r.dir, subject)))
			case "risky":
				requirement = jobctx.Always
			}
			s, req := step(jobctx.ToolName(tool), with), scheduler.Request{}
			for _, extra := range []**jobctx.Context{&s.Limit, &req.Limit, &req.Policy} {
				if rng.IntN(4) == 0 {
					*extra = random()
				}
			}
			job, err := r.Submit(t.Context(), r.routine(random(), s), req)
			r.must(err)
			got := map[string]jobctx.Action{"succeeded": jobctx.Allow, "waiting": jobctx.Ask, "failed denied": jobctx.Deny}[r.settle(job.ID)]
			permissions := r.events(job.ID, jobctx.JobStart)[0].Permissions
			if want := recompute(permissions, tool, subject, requirement); got != want || subject != "" && (r.read(subject) != "") != (got == jobctx.Allow) {
				t.Fatalf("%s %q: the gate says %q, and the permissions %q: %+v", tool, subject, got, want, permissions)
			}
			seen[got]++
		}
	}
	if min(seen[jobctx.Allow], seen[jobctx.Ask], seen[jobctx.Deny]) < 20 {
		t.Errorf("the cases are lopsided: %v", seen)
	}
}
