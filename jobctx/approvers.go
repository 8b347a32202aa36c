package jobctx

import (
	"fmt"
	"slices"
	"time"
)

// Approvers says who may answer a context's asks, and how many of them must approve. One denial is final.
type Approvers struct {
	// Names are those of tokens, of browser sessions or of Slack users. None means anyone with the scope to answer.
	Names []string `json:"names,omitzero"`
	// Count is how many distinct people must approve. Zero means one.
	Count int `json:"count,omitzero"`
	// NotRequester keeps whoever asked for the job from approving it.
	NotRequester bool `json:"not_requester,omitzero"`
}

// Validate reports approvers that no answers could satisfy.
func (a *Approvers) Validate() error {
	if a == nil {
		return nil
	}
	if a.Count < 0 {
		return fmt.Errorf("count is %d: give 1 or more", a.Count)
	}
	people := len(slices.Compact(slices.Sorted(slices.Values(a.Names))))
	if a.Names != nil && max(a.Count, 1) > people {
		return fmt.Errorf("count is %d, but names has only %d: add a name, or lower count", max(a.Count, 1), people)
	}
	return nil
}

// A Vote is one person's approval of an ask that has approvers.
type Vote struct {
	By   string    `json:"by"`
	At   time.Time `json:"at"`
	Note string    `json:"note,omitzero"`
}
