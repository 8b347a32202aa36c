package pages

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strconv"

	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/reply"
)

// fewItems is how many of a step's items are shown until the reader asks for more.
const fewItems = 8

// An itemChoice is a page of one step's items. An empty status means all of them.
type itemChoice struct {
	step   jobctx.Position
	status jobctx.CallStatus
	skip   int
}

func readItemChoice(v *visit) (itemChoice, error) {
	query := v.r.URL.Query()
	skip, err := strconv.Atoi(cmp.Or(query.Get("skip"), "0"))
	if err != nil || skip < 0 {
		return itemChoice{}, reply.Refuse(http.StatusUnprocessableEntity, "skip=%.40q is no number of items",
			query.Get("skip"))
	}
	return itemChoice{jobctx.Position(query.Get("step")), jobctx.CallStatus(query.Get("status")), skip}, nil
}

func (c itemChoice) link() string {
	query := url.Values{"step": {string(c.step)}, "status": {string(c.status)}, "skip": {strconv.Itoa(c.skip)}}
	return "?" + query.Encode() + "#call-" + string(c.step)
}

// An itemList is the part of a step's items that a page shows.
type itemList struct {
	Calls   []call
	Tallies []itemTally
	// Unstarted counts the items that have no call yet.
	Unstarted int
	// More links to the next items, if there are any.
	More string
}

// An itemTally counts a step's items of one status, and links to them.
type itemTally struct {
	Status jobctx.CallStatus
	Count  int
	Link   string
	Chosen bool
}

// itemList returns nil for a call that has no items.
func (b storyBuilder) itemList(step *jobctx.CallRecord) *itemList {
	if step.ItemCount == 0 && len(step.Items) == 0 {
		return nil
	}
	list := &itemList{Unstarted: max(0, step.ItemCount-len(step.Items))}
	chosen := b.items.step == step.Position
	var notable, rest []*jobctx.CallRecord
	for _, item := range step.Items {
		status := b.status(item)
		distinct.Entry(&list.Tallies, itemTally{Status: status}, func(t itemTally) bool {
			return t.Status == status
		}).Count++
		switch {
		case chosen && (b.items.status == "" || b.items.status == status):
			notable = append(notable, item)
		case chosen:
		case status != jobctx.StatusSucceeded && status != jobctx.StatusSkipped && len(notable) < fewItems:
			notable = append(notable, item)
		case len(rest) < fewItems:
			rest = append(rest, item)
		}
	}
	for i := range list.Tallies {
		tally := &list.Tallies[i]
		tally.Link = itemChoice{step: step.Position, status: tally.Status}.link()
		tally.Chosen = chosen && b.items.status == tally.Status
	}

	shown := append(notable, rest[:min(len(rest), max(0, fewItems-len(notable)))]...)
	if chosen {
		shown = shown[min(b.items.skip, len(shown)):]
	}
	if chosen && len(shown) > pageSize {
		shown, list.More = shown[:pageSize], itemChoice{step.Position, b.items.status, b.items.skip + pageSize}.link()
	} else if !chosen && len(shown) < len(step.Items) {
		list.More = itemChoice{step: step.Position}.link()
	}
	slices.SortFunc(shown, func(a, b *jobctx.CallRecord) int {
		return a.Position.ItemNumber() - b.Position.ItemNumber()
	})
	list.Calls = b.calls(shown)
	return list
}
