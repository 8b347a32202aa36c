package client

import (
	"cmp"
	"context"
	"strconv"
)

type page[T any] struct {
	Items []T
	Next  string
}

// items makes a request whose answer is one page.
func items[T any](ctx context.Context, c *Client, r request) ([]T, error) {
	p, err := call[page[T]](ctx, c, r)
	return p.Items, err
}

// all returns the whole of a listing that the server could also give in pages.
func all[T any](ctx context.Context, c *Client, r request) ([]T, error) {
	return items[T](ctx, c, r.flag("all", true))
}

const (
	defaultLimit = 50
	// maxPage is the most that the server gives at once.
	maxPage = 1000
)

// upTo returns the start of a listing that comes in pages.
func upTo[T any](ctx context.Context, c *Client, r request, limit int) (list []T, _ error) {
	limit = cmp.Or(limit, defaultLimit)
	for next := ""; len(list) < limit; {
		size := strconv.Itoa(min(limit-len(list), maxPage))
		p, err := call[page[T]](ctx, c, r.with("limit", size).with("cursor", next))
		list, next = append(list, p.Items...), p.Next
		if err != nil || next == "" {
			return list, err
		}
	}
	return list, nil
}
