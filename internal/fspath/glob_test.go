package fspath

import "testing"

func TestMatchGlob(t *testing.T) {
	for _, tt := range []struct {
		glob, name string
		want       bool
	}{
		{"*_test.go", "a/b/c_test.go", true},
		{"*_test.go", "a/c.go", false},
		{"tests", "tests/a/b", true},
		{"tests/", "x/tests/a", true},
		{"./tests/**", "tests/a/b", true},
		{"src/*.go", "x/src/a.go", false},
		{"src/**/*.go", "src/a.go", true},
	} {
		if got := MatchGlob(tt.glob, tt.name); got != tt.want {
			t.Errorf("%s on %s: got %v", tt.glob, tt.name, got)
		}
	}
}
