package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/describe"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

// A Message is a notice in words. Control characters in it are already escaped, and markup is the sender's to escape.
type Message struct {
	// Title is Remit's own words alone.
	Title string
	// Text has a fact on each line. A user's text cannot start a line of its own.
	Text string
	// Link leads to a page, and is empty if the server has none.
	Link string
	// Ask is set if the message asks for a decision.
	Ask *jobctx.Approval
}

var titles = map[jobctx.NoticeKind]string{
	jobctx.NoticeAsk: "approval needed", jobctx.NoticeFailure: "a job failed", jobctx.NoticeMissed: "a slot was missed",
	jobctx.NoticeStalled: "jobs cannot start",
	jobctx.NoticePaused:  "a routine was paused", jobctx.NoticeRecovery: "a routine recovered",
	jobctx.NoticeSuccess: "a job succeeded", jobctx.NoticeMessage: "a message from a job",
	jobctx.NoticeOverdue: "a routine has not succeeded in time", jobctx.NoticeLate: "a job is running late",
}

// title names a kind of notice, even one that a newer process has stored.
func title(kind jobctx.NoticeKind) string {
	return "Remit: " + cmp.Or(titles[kind], fmt.Sprintf("something needs attention (%.40s)", plain.Line(string(kind))))
}

// compose returns nil for an ask that no longer waits.
func compose(ctx context.Context, st *storage.Store, url string, d *storage.Delivery) (*Message, error) {
	m, path := &Message{Title: title(d.Kind)}, "/jobs/"+string(d.Job)
	if d.Job == "" {
		path = "/routines"
	}
	if d.Kind == jobctx.NoticeAsk {
		ask, err := st.Approval(ctx, d.Approval)
		if errors.Is(err, refusal.ErrNotFound) || err == nil && ask.State != jobctx.Pending {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		m.Ask, m.Text, path = &ask, summarize(ask), "/asks/"+string(ask.ID)
	} else {
		var f facts
		f.add("Routine", d.Routine)
		f.add("Job", string(d.Job))
		f.add("At", describe.When(d.At))
		f.add("Detail", d.Detail)
		m.Text = strings.Join(f, "\n")
	}
	if url != "" {
		m.Link = url + path
	}
	return m, nil
}

type facts []string

func (f *facts) add(label, value string) {
	value = strings.TrimSuffix(plain.Text(value), "\n")
	if strings.Contains(value, "\n") {
		*f = append(*f, plain.Line(label)+":"+strings.ReplaceAll("\n"+value, "\n", "\n  | "))
	} else if value != "" {
		*f = append(*f, plain.Line(label)+": "+value)
	}
}

// maxInput keeps a webhook's body from crowding the call itself out of a message.
const maxInput = 500

func abridged(inputs jobctx.Vars) jobctx.Vars {
	inputs = maps.Clone(inputs)
	for name, value := range inputs {
		if len(value) > maxInput {
			inputs[name] = fmt.Sprintf("(%d bytes, too long to show here; the ask's page has it)", len(value))
		}
	}
	return inputs
}

// summarize writes an ask for a short message: without long inputs, or the diffs of its evidence.
func summarize(a jobctx.Approval) string {
	a.Inputs, a.ChangedDiff, a.Witness = abridged(a.Inputs), "", nil
	a.Pushes = slices.Clone(a.Pushes)
	for i := range a.Pushes {
		a.Pushes[i].Diff, a.Pushes[i].Uncommitted = "", ""
	}
	return Describe(a)
}

// Describe writes all that Remit verified of an ask, and nothing that a model said. The diffs come last.
func Describe(a jobctx.Approval) string {
	var f facts
	f.add("Routine", a.Routine)
	f.add("Tool", string(a.Tool))
	for _, p := range describe.Params(a.Params) {
		f.add("- "+p.Label, cmp.Or(p.Text, `""`))
	}
	if a.ByModel {
		f.add("Chosen by", "a model")
	}
	// A target may cut a message short, so warnings come before all else.
	all := describe.Ask(a)
	evidence := a.Evidence()
	f.addAll(slices.DeleteFunc(slices.Clone(all), func(fact jobctx.Fact) bool { return !fact.Warning }))
	for _, part := range evidence {
		f.addAll(part.Facts)
	}
	f.addAll(slices.DeleteFunc(all, func(fact jobctx.Fact) bool { return fact.Warning }))
	f.add("Expires", describe.When(a.ExpiresAt))
	f.add("Ask", string(a.ID))
	f.add("Job", string(a.Job))
	f.add("Diff", a.Diff)
	for _, part := range evidence {
		f.add(part.Title, part.Diff)
	}
	return strings.Join(f, "\n")
}

func (f *facts) addAll(list []jobctx.Fact) {
	for _, fact := range list {
		f.add(strings.ToUpper(fact.Label[:1])+fact.Label[1:], fact.Text)
	}
}
