package tools

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/snapshot"
)

// digestOf returns a digest of values that encode as JSON.
func digestOf(values ...any) string {
	h := sha256.New()
	for _, v := range values {
		if err := json.NewEncoder(h).Encode(v); err != nil {
			_, _ = fmt.Fprintf(h, "%q", v) // a model's parameters need not be JSON
		}
	}
	return hex.EncodeToString(h.Sum(nil))
}

func (r Request) digest() string { return digestOf(r.Tool, r.Params)[:16] }

// ask settles a call that needs a person. It sets start's action by their answer,
// or halts the job to wait for one. A resumed call has itself changed what it was approved for.
func (s *session) ask(ctx context.Context, r *decision, start *jobctx.Event, resumed bool) error {
	plan := &s.job.Plan
	key := digestOf(r.Tool, r.params, plan.Inputs, r.env, r.secrets, r.exec)
	starts, err := s.routineStartedBy(ctx, r)
	if err != nil {
		return s.undecided(ctx, start, err)
	}
	if starts != nil { // the person approves that routine as it is now
		key = digestOf(key, starts.Work, starts.Approval)
	}
	if r.tool.runs != nil {
		key = digestOf(key, r.tool.runs)
	}
	var last jobctx.Approval
	for _, a := range s.claim.Approvals {
		if a.Call == start.Call && a.Key == key {
			last = a
		}
	}
	if last.State == jobctx.Denied {
		start.Action, start.ApprovalID, start.By, start.Note = jobctx.Deny, last.ID, last.DecidedBy, last.Note
		start.Reason, start.Remedy = s.masker.Text(last.Refusal()), ""
		return nil
	}
	if last.State == jobctx.Expired { // only in finally, since it ends the job anywhere else
		start.Action, start.ApprovalID, start.Decision = jobctx.Deny, last.ID, jobctx.Expired
		start.Reason, start.Remedy = last.Lapse(), ""
		return nil
	}
	grantKey, approvers := "", s.approvers(r)
	if r.grantable() && len(approvers) == 0 {
		grantKey = digestOf(key, s.job.Approval, plan.Workspace)
	}
	if grantKey != "" && last.State == "" {
		grant, err := s.claim.Grants.Grant(ctx, s.job.Routine, grantKey)
		if err != nil {
			return s.undecided(ctx, start, err)
		}
		if grant != nil {
			start.Action, start.By, start.Note = jobctx.Allow, grant.By, "standing grant "+grant.ID
			return nil
		}
	}
	subject := s.subjectOf(r)
	taken, state, err := s.takeSnapshot(ctx, subject)
	if err != nil {
		return s.undecided(ctx, start, err)
	}
	var changed []string
	if last.State == jobctx.Approved {
		changed = changesSince(last, state)
		if len(changed) == 0 || resumed {
			start.Action, start.ApprovalID, start.By = jobctx.Allow, last.ID, last.DecidedBy
			return nil
		}
	}
	a := jobctx.Approval{
		Call: start.Call, Tool: r.Tool, Summary: s.masker.Param(r.summary), Subject: start.Subject,
		Layer: start.Layer, Rule: start.Rule, Reason: start.Reason, Workspace: s.workspace, Secrets: r.secrets,
		Changed:   changed,
		Untrusted: s.journal.Untrusted, ByModel: r.ByModel, Said: clipped(s.masker.Text(r.Said), maxSummary),
		Key: key, GrantKey: grantKey, Witness: state, Approvers: approvers,
		ExpiresAt: s.claim.Now().Add(s.patience(r)),
	}
	a.Pushes, a.Callers, a.Runs = taken.Pushes, plan.Callers(), outline(starts)
	for _, line := range r.tool.runs {
		a.Runs = append(a.Runs, s.masker.Param(line))
	}
	if len(changed) > 0 {
		a.ChangedDiff = subject.Diff(ctx, last.Witness, state, taken, s.copies())
	}
	_ = s.copies().Keep(taken, s.claim.Now(), a.ExpiresAt) // a repeated ask says so if it finds no copy
	a.Params, _ = s.masker.JSON(r.params)
	a.Inputs, _ = maskVars(s.masker, plan.Inputs)
	a.Env, _ = maskVars(s.masker, r.env)
	if r.intent.Shell {
		a.Exec = r.exec
	}
	if r.intent.Diff != nil {
		a.Diff = clipped(s.masker.Param(r.intent.Diff()), snapshot.MaxDiff)
	}
	return s.halt(&execution.Suspend{Ask: &a})
}

// changesSince says how a state differs from the one that an ask was approved for.
func changesSince(approved jobctx.Approval, state snapshot.State) []string {
	if _, bound := approved.Witness[snapshot.PushState]; !bound { // a stored ask may have no preview of its push
		state = maps.Clone(state)
		delete(state, snapshot.PushState)
	}
	return snapshot.State(approved.Witness).Changes(state)
}

// undecided denies a call whose approval could not be established.
func (s *session) undecided(ctx context.Context, start *jobctx.Event, err error) error {
	if ctx.Err() != nil {
		return s.stopped(ctx)
	}
	start.Action = jobctx.Deny
	start.Reason = "its approval could not be checked: " + s.masker.Text(err.Error())
	start.Remedy = ""
	return nil
}

// approvers returns those of every context that binds a call, whichever of them asks about it.
func (s *session) approvers(r *decision) (all []jobctx.Approvers) {
	for _, c := range append(s.contexts(), r.step.Limit) {
		if c == nil || c.Approvers == nil {
			continue
		}
		if !slices.ContainsFunc(all, func(a jobctx.Approvers) bool { return reflect.DeepEqual(a, *c.Approvers) }) {
			all = append(all, *c.Approvers)
		}
	}
	return all
}

// patience is the shortest ask_timeout that the job sets, or that a worker or a limit sets.
func (s *session) patience(r *decision) time.Duration {
	wait := defaultAskTimeout
	if c := s.job.Approval; c != nil && c.AskTimeout > 0 {
		wait = time.Duration(c.AskTimeout)
	}
	for _, c := range append(s.contexts(), r.step.Limit) {
		if c != nil && c.AskTimeout > 0 {
			wait = min(wait, time.Duration(c.AskTimeout))
		}
	}
	return wait
}

// defaultAskTimeout is under a day, so that a daily routine's next run is not held up.
const defaultAskTimeout = 23 * time.Hour
