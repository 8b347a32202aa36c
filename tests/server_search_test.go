package tests

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/remit-run/remit/jobctx"
)

func TestSearchingJobsAndRoutines(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		s.apply("team-a", "schedule: '@daily'\ninputs: {to: nobody}\n"+quietRoutine)
		s.apply("team-b", "steps: [{run: team-a}]")
		f := s.front()
		odd, plain, refused := s.trigger("team-a", "--input", `to=<Zoë> "50%_off"`), s.trigger("team-a"), s.trigger("team-b")
		s.awaitEnd(refused, jobctx.Failed, jobctx.ReasonDenied)
		search := func(query, token string) (ids []string) {
			for cursor := ""; ; {
				page := decoded[apiPage[jobctx.Job]](f.call("GET /api/v1/jobs/search?limit=1&"+query+cursor, "", token))
				for _, job := range page.Items {
					ids = append(ids, string(job.ID))
				}
				if cursor = "&cursor=" + page.Next; page.Next == "" {
					return ids
				}
			}
		}
		reader := s.bearer("read")
		for query, want := range map[string][]string{
			"": {refused, plain, odd}, "q=TEAM-A": {plain, odd}, "q=to%3D%3Czo%C3%AB": {odd}, "q=%25_off%22": {odd}, "q=5_%25": nil,
			"q=hello": nil, "q=" + plain[14:]: {plain}, "q=" + plain + "&routine=team-b": nil, "state=failed&reason=denied": {refused},
			"reason=timeout": nil, "until=2020-01-01T00:00:00Z": nil, "state=failed&since=2020-01-01T00:00:00Z": {refused}, "state=failed&since=9999-01-01T00:00:00Z": nil,
		} {
			if got := search(query, reader); !slices.Equal(got, want) {
				t.Errorf("%q finds %v, want %v", query, got, want)
			}
		}
		limited := "Authorization: Bearer " + query[struct{ Token string }](s, "token", "create", "a", "--scope", "read", "--routine", "*-a")[0].Token
		if got := slices.Concat(search("q=team", limited), search("q="+refused, limited)); !slices.Equal(got, []string{plain, odd}) {
			t.Errorf("a limited token finds %v", got)
		}

		web := f.signIn("write")
		web.call("GET /routines?q=M-B", "").is(http.StatusOK, "team-b").lacks("team-a")
		page := web.submit("/routines/team-a/backfill", "from", "2024-03-01", "to", "2024-03-04").is(http.StatusOK, "of 4 jobs ended", "team-b")
		if !strings.Contains(page.body, "2024-03-04T00:00:00Z") {
			t.Error("the backfill's last slot is not shown")
		}
		team := f.signInWith("--name", "a", "--routine", "*-a")
		for _, path := range []string{"/routines", "/routines/team-a", "/jobs?q=team"} {
			team.call("GET "+path, "").is(http.StatusOK, "team-a").lacks("team-b")
		}
	})
}
