// Package quorum counts the answers to an ask against its approvers. It is pure.
package quorum

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/jobctx"
)

// person returns who stands behind a caller as the record names them, such as ann for "token ann" and "web ann".
// The user of a local command line is nobody in particular, since its name is whatever that user says.
func person(author string) (name string, known bool) {
	via, name, _ := strings.Cut(author, " ")
	if via == "token" || via == "web" || via == "slack" {
		return name, true
	}
	return author, false
}

func among(authors []string, name string) bool {
	return slices.ContainsFunc(authors, func(author string) bool {
		other, _ := person(author)
		return other == name
	})
}

func voters(a *jobctx.Approval) (authors []string) {
	for _, vote := range a.Votes {
		authors = append(authors, vote.By)
	}
	return authors
}

func lists(group jobctx.Approvers, name string) bool {
	return group.Names == nil || slices.Contains(group.Names, name)
}

// counts reports whether a person's approval counts for a group.
func counts(a *jobctx.Approval, group jobctx.Approvers, name string) bool {
	return lists(group, name) && (!group.NotRequester || !among(a.Requesters, name))
}

// missing returns how many more approvals a group needs.
func missing(a *jobctx.Approval, group jobctx.Approvers) int {
	n := max(group.Count, 1)
	for _, vote := range a.Votes {
		if name, _ := person(vote.By); counts(a, group, name) {
			n--
		}
	}
	return max(n, 0)
}

// Open prepares a new ask that has approvers.
func Open(a *jobctx.Approval, requesters []string) {
	a.Requesters = requesters
	tally(a)
}

func tally(a *jobctx.Approval) {
	a.Needs, a.MayApprove = 0, nil
	for _, group := range a.Approvers {
		a.Needs = max(a.Needs, missing(a, group))
		for _, name := range group.Names {
			if missing(a, group) > 0 && counts(a, group, name) && !among(voters(a), name) {
				a.MayApprove = distinct.Append(a.MayApprove, name)
			}
		}
	}
}

// Count takes one answer into a pending ask, or refuses it. The ask stays pending while it needs more approvals.
func Count(a *jobctx.Approval, answer jobctx.Answer, now time.Time) error {
	if err := Check(a, answer); err != nil {
		return err
	}
	if !answer.Approve {
		a.State, a.DecidedBy, a.Note = jobctx.Denied, answer.By, answer.Note
		a.Needs, a.MayApprove = 0, nil
		return nil
	}
	if len(a.Approvers) == 0 {
		a.State, a.DecidedBy, a.Note = jobctx.Approved, answer.By, answer.Note
		return nil
	}
	a.Votes = append(a.Votes, jobctx.Vote{By: answer.By, At: now, Note: answer.Note})
	tally(a)
	if a.Needs == 0 {
		a.State, a.DecidedBy, a.Note = jobctx.Approved, strings.Join(voters(a), " and "), answer.Note
	}
	return nil
}

// Check refuses an answer from somebody who may not give it.
func Check(a *jobctx.Approval, answer jobctx.Answer) error {
	if len(a.Approvers) == 0 {
		return nil
	}
	name, known := person(answer.By)
	listed := slices.ContainsFunc(a.Approvers, func(group jobctx.Approvers) bool { return lists(group, name) })
	counted := slices.ContainsFunc(a.Approvers, func(group jobctx.Approvers) bool { return counts(a, group, name) })
	switch {
	case !known:
		return ErrUnnamed
	case !listed:
		return refusal.Forbiddenf("%q is not among this ask's approvers, which are: %s", name, Describe(a))
	case answer.Approve && !counted:
		return refusal.Forbiddenf("%q asked for this job, so somebody else must approve it", name)
	case answer.Approve && among(voters(a), name):
		return refusal.Conflictf("%q has already approved this ask; it needs %d more, from others",
			name, a.Needs)
	}
	return nil
}

// ErrUnnamed refuses an answer from the local command line to an ask that has approvers.
var ErrUnnamed = refusal.Forbiddenf("this ask has approvers, and the local command line cannot show who you are; " +
	"answer with --server and your own token, on the pages, or in Slack")

// Describe returns an ask's approvers in words, such as "2 of ann, bob, cy, and not the requester".
func Describe(a *jobctx.Approval) string {
	var groups []string
	for _, group := range a.Approvers {
		text := fmt.Sprintf("%d of %s",
			max(group.Count, 1), cmp.Or(strings.Join(group.Names, ", "), "those who may answer"))
		if group.NotRequester {
			text += ", and not the requester"
		}
		groups = append(groups, text)
	}
	return strings.Join(groups, "; and ")
}

// Unreachable reports whether too few of an ask's named approvers are left for it to be approved.
func Unreachable(a *jobctx.Approval) bool {
	return slices.ContainsFunc(a.Approvers, func(group jobctx.Approvers) bool {
		left := slices.DeleteFunc(slices.Clone(a.MayApprove), func(name string) bool { return !counts(a, group, name) })
		return group.Names != nil && len(left) < missing(a, group)
	})
}
