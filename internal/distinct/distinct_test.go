package distinct

import (
	"slices"
	"testing"
)

func TestAppendKeepsTheFirstOfEach(t *testing.T) {
	if got := Append([]int{3, 1}, 1, 2, 2, 3); !slices.Equal(got, []int{3, 1, 2}) {
		t.Errorf("got %v", got)
	}
}

func TestSortedLeavesItsListAlone(t *testing.T) {
	list := []int{2, 1, 2}
	if got := Sorted(list); !slices.Equal(got, []int{1, 2}) || !slices.Equal(list, []int{2, 1, 2}) {
		t.Errorf("got %v, and the list is now %v", got, list)
	}
}
