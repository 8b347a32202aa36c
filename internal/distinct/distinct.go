// Package distinct keeps short lists free of repeats.
package distinct

import (
	"cmp"
	"slices"
)

// Append appends those of some items that a list lacks.
func Append[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// Sorted returns a new list with each item once, in order. With no items it is nil.
func Sorted[T cmp.Ordered](items []T) []T { return slices.Compact(slices.Sorted(slices.Values(items))) }

// Entry returns the item of a list that matches, after appending blank if none does.
func Entry[T any](list *[]T, blank T, matches func(T) bool) *T {
	i := slices.IndexFunc(*list, matches)
	if i < 0 {
		i, *list = len(*list), append(*list, blank)
	}
	return &(*list)[i]
}
