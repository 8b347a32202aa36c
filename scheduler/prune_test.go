package scheduler

import (
	"os"
	"testing"
	"time"

	"github.com/remit-run/remit/jobctx"
)

func TestOnlyHomesThatNothingWouldUseAgainArePruned(t *testing.T) {
	g := newRig(t, "", jobctx.Routine{})
	_, err := g.Submit(t.Context(), jobctx.Routine{Name: "queued", Work: jobctx.Work{Steps: []jobctx.Step{{Tool: "time"}}}}, Request{})
	g.must(err)
	kept := map[string]bool{"r": true, "queued": true, "recent": true, "forgotten": false}
	for name := range kept {
		home := g.store.Location().Home(name, "")
		g.must(os.MkdirAll(home+"/modules", 0o700))
		if long := time.Now().Add(-2 * defaultKeep); name != "recent" {
			g.must(os.Chtimes(home, long, long))
		}
	}
	_, err = g.pruneHomes(t.Context())
	g.must(err)
	for name, want := range kept {
		if _, err := os.Stat(g.store.Location().Home(name, "")); (err == nil) != want {
			t.Errorf("the home of %s: %v, want it kept: %v", name, err, want)
		}
	}
}
