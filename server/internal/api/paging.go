package api

import (
	"context"
	"slices"
	"strings"

	"github.com/remit-run/remit/server/internal/cursor"
	"github.com/remit-run/remit/server/internal/service"
)

// Paging is the query of a listing. It is exported because huma fills in no other embedded struct.
type Paging struct {
	Limit  int    `query:"limit" default:"50" minimum:"1" maximum:"1000"`
	Cursor string `query:"cursor" doc:"The next of the page before."`
}

// A Page is part of a listing. It is exported because huma describes no other embedded struct.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitempty" doc:"The cursor of the next page, if there is one."`
}

// whole makes one page of all the items. Without any, its JSON still has a list.
func whole[T any](items []T) Page[T] { return Page[T]{Items: append([]T{}, items...)} }

// handleList adds a route that answers with a whole list as one page.
func handleList[In, T any](
	a *API, op service.Operation, id, pattern, summary string, run handler[In, []T], options ...option,
) {
	handle(a, op, id, pattern, summary, func(ctx context.Context, by service.Caller, in *In) (Page[T], error) {
		items, err := run(ctx, by, in)
		return whole(items), err
	}, options...)
}

// cut makes a page of items that start at the cursor, and may run past the limit.
func cut[T any](of cursor.Listing, items []T, limit int, key func(T) string) Page[T] {
	if len(items) <= limit {
		return whole(items)
	}
	return Page[T]{Items: items[:limit], Next: of.After(key(items[limit-1]))}
}

// WholePaging is the query of a listing that the store reads whole.
type WholePaging struct {
	Paging
	All bool `query:"all" doc:"Give the whole list, whatever the limit."`
}

// pageOf returns one page of a whole list, in the order of a unique key.
func pageOf[T any](of cursor.Listing, in WholePaging, items []T, key func(T) string) (Page[T], error) {
	after, err := of.Key(in.Cursor)
	items = slices.DeleteFunc(items, func(item T) bool { return key(item) <= after })
	slices.SortFunc(items, func(x, y T) int { return strings.Compare(key(x), key(y)) })
	if in.All {
		return whole(items), err
	}
	return cut(of, items, in.Limit, key), err
}

// listing adds a route for a list that the store reads whole.
func listing[T any](
	a *API, op service.Operation, id, pattern, summary string,
	list func(context.Context, service.Caller) ([]T, error), key func(T) string,
) {
	handle(a, op, id, pattern, summary, func(ctx context.Context, by service.Caller, in *WholePaging) (Page[T], error) {
		items, err := list(ctx, by)
		if err != nil {
			return Page[T]{}, err
		}
		return pageOf(cursor.Listing(id), *in, items, key)
	})
}
