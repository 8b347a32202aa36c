package api

import (
	"context"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/routines"
	"github.com/remit-run/remit/server/internal/cursor"
)

// Paging is the query of a listing. It is exported because huma fills in no other embedded struct.
type Paging struct {
	Limit  int    `query:"limit" default:"50" minimum:"1" maximum:"1000"`
	Cursor string `query:"cursor" doc:"The next of the page before."`
}

type page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty" doc:"The cursor of the next page, if there is one."`
}

// whole makes one page of all the items. Without any, its JSON still has a list.
func whole[T any](items []T) page[T] { return page[T]{Items: append([]T{}, items...)} }

// cut makes a page of items that start at the cursor, and may run past the limit.
func cut[T any](of cursor.Listing, items []T, limit int, key func(T) string) page[T] {
	if len(items) <= limit {
		return whole(items)
	}
	return page[T]{Items: items[:limit], Next: of.After(key(items[limit-1]))}
}

// listing registers a route for a list that the store reads whole, in the order of a unique key.
func listing[T any](a *API, rt route, list func(context.Context) ([]T, error), key func(T) string) {
	of := cursor.Listing(rt.id)
	handle(a, rt, func(ctx context.Context, _ routines.Caller, in *Paging) (*answer[page[T]], error) {
		after, err := of.Key(in.Cursor)
		if err != nil {
			return nil, err
		}
		items, err := list(ctx)
		items = slices.DeleteFunc(items, func(item T) bool { return key(item) <= after })
		slices.SortFunc(items, func(x, y T) int { return strings.Compare(key(x), key(y)) })
		return ok(cut(of, items, in.Limit, key), err)
	})
}
