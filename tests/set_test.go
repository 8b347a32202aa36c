package tests

import (
	"strings"
	"testing"
)

func TestSetWarnsOfANodeThatNoWorkerHas(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", "steps: [{tool: time}]")
	s.serve("--name", "builder")
	s.run(0, "set", "r", "node=biulder").says("warning: ", `no live worker named "biulder"`, "live: builder")
	for _, setting := range []string{"node=builder", "node="} {
		if text := s.run(0, "set", "r", setting).text(); strings.Contains(text, "warning") {
			t.Errorf("%s: %s", setting, text)
		}
	}
}
