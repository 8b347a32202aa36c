package tests

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/remit-run/remit/jobctx"
)

func TestAPageOffersANewRunAfterEveryKindOfRefusal(t *testing.T) {
	t.Parallel()
	needsProgram(t, "curl")
	unlisted := httptest.NewServer(http.NotFoundHandler())
	defer unlisted.Close()
	s := newSite(t)
	web := s.front().signIn("admin")
	page := func(text string, reason jobctx.Reason) httpAnswer {
		s.apply("r", "approval: {rules: [allow: [shell(curl *), shell(sleep *)]], resources: {memory: 1G, processes: 5}}\n"+
			"steps:\n  - shell: "+text)
		id := s.trigger("r")
		s.awaitEnd(id, jobctx.Failed, reason)
		return web.call("GET /jobs/"+id, "")
	}
	const offer = "Start a new run"
	page("make; tar c .", jobctx.ReasonDenied).is(http.StatusOK, offer, "<pre>- allow: shell(make)\n- allow: shell(tar c .)")
	page("curl -s --noproxy '' "+unlisted.URL, jobctx.ReasonToolError).is(http.StatusOK, offer)
	page("sleep 60 & sleep 60 & sleep 60 & sleep 60 & sleep 60 & sleep 60", jobctx.ReasonResourceLimit).is(http.StatusOK, offer)
	page("exit 1", jobctx.ReasonToolError).is(http.StatusOK).lacks(offer)
	web.call("GET /routines/r", "").is(http.StatusOK, "1G of memory", "5 processes")
}
