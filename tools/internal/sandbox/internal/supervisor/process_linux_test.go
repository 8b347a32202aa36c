package supervisor

import "testing"

func TestDescentSurvivesAParentsExit(t *testing.T) {
	const supervisor, parent, child, strangersParent, stranger = 10, 11, 12, 20, 21
	parents := map[int]int{supervisor: 1, parent: supervisor, child: parent, strangersParent: 1, stranger: strangersParent}
	parentOf := func(pid int) int {
		if pid == parent { // it exits just as it is looked at, and the supervisor adopts its child
			parents[parent], parents[child] = 0, supervisor
		}
		return parents[pid]
	}
	for pid, want := range map[int]bool{child: true, stranger: false, supervisor: false, 99: false} {
		if got := descends(pid, supervisor, parentOf); got != want {
			t.Errorf("descends(%d) = %v, want %v", pid, got, want)
		}
	}
}
