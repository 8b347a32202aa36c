package tests

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

func TestPostgresBackupExample(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	cluster := testkit.OwnPostgres(t, "fsync=off")
	address, err := url.Parse(cluster.URL)
	must(t, err)
	db, err := pgx.Connect(t.Context(), cluster.URL)
	must(t, err)
	t.Cleanup(func() { _ = db.Close(t.Context()) })
	do := func(statement string) {
		_, err := db.Exec(t.Context(), statement)
		must(t, err)
	}
	wantNoLeftovers := func() {
		t.Helper()
		var scratch int
		must(t, db.QueryRow(t.Context(), "SELECT count(*) FROM pg_database WHERE datname = 'restore_check'").Scan(&scratch))
		if scratch != 0 || s.exists("backups/partial.dump") {
			t.Fatalf("%d scratch databases are left, and the folder has: %s", scratch, s.sh("ls backups"))
		}
	}
	s.example("postgres-backup.yaml", "db.example.com", address.Hostname(), "5432", address.Port(),
		"PGUSER: backup", "PGUSER: remit", "PGDATABASE: orders", "PGDATABASE: postgres")
	s.sh("mkdir backups")
	s.pipe("the password", 0, "secret", "set", "PGPASSWORD")
	s.run(0, "apply", "postgres-backup.yaml")
	s.apply("migrate", "lock: orders-db\nsteps: [{tool: time}]")
	s.serveOpenly()

	// A dump that restores to nothing is not kept.
	do("CREATE TABLE orders (id int)")
	s.run(1, "trigger", "postgres-backup", "--wait").says("step 2 (restore)")
	if wantNoLeftovers(); s.sh("ls backups") != "" {
		t.Fatal("it kept an empty dump")
	}

	do("INSERT INTO orders VALUES (4711)")
	do("CREATE DATABASE restore_check")
	do("BEGIN; LOCK TABLE orders") // the dump hangs
	hung := s.trigger("postgres-backup")
	testkit.Await(t, "the partial dump", func() bool { return s.exists("backups/partial.dump") })
	migration := s.trigger("migrate")
	s.awaitWait(migration, "the lock orders-db")
	s.start("cancel", hung)
	cancelled := s.awaitEnd(hung, jobctx.Cancelled, jobctx.ReasonCancelled)
	do("COMMIT")
	wantNoLeftovers()
	if s.awaitEnd(migration, jobctx.Succeeded, "").StartedAt.Before(cancelled.EndedAt) {
		t.Error("the migration ran beside the clean-up")
	}

	s.run(0, "trigger", "postgres-backup", "--wait")
	if wantNoLeftovers(); !strings.Contains(s.sh("pg_restore --file=- backups/orders-20*.dump"), "4711") {
		t.Error("the dump lacks the row")
	}
}

func TestETLExample(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		var mu sync.Mutex
		var fetched []string
		broken := "beta"
		api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			defer mu.Unlock()
			if r.URL.Path == "/tenants" {
				_, _ = io.WriteString(w, `{"tenants": [{"name": "acme", "active": true}, {"name": "beta", "active": true},
					{"name": "gone", "active": false}, {"name": "zeta", "active": true}]}`)
				return
			}
			tenant, day := strings.Split(r.URL.Path, "/")[2], r.URL.Query().Get("day")
			if fetched = append(fetched, day+" "+tenant); tenant == broken {
				http.Error(w, "try later", http.StatusServiceUnavailable)
				return
			}
			_, _ = fmt.Fprintf(w, `[%q, %q]`, tenant, day)
		}))
		t.Cleanup(api.Close)
		taken := func() (all []string) {
			mu.Lock()
			defer mu.Unlock()
			all, fetched, broken = fetched, nil, ""
			return all
		}
		local := []string{"https://api.example.com", api.URL, "api.example.com", strconv.Quote(api.Listener.Addr().String()), "30s", "10ms"}
		s.example("etl.yaml", local...)
		s.example("etl-tenant.yaml", local...)
		s.sh("mkdir warehouse")
		s.run(0, "check", "etl.yaml", "etl-tenant.yaml")
		s.run(0, "apply", "etl.yaml", "etl-tenant.yaml")
		s.serveOpenly()

		day := func(n int) string { return time.Date(2025, 3, n, 0, 0, 0, 0, time.UTC).Format(time.DateOnly) }
		s.run(1, "backfill", "etl", "--from", day(4), "--to", day(4), "--wait").says("1 of 3 items failed")
		if got := fmt.Sprint(slices.Sorted(slices.Values(taken()))); got != "[2025-03-03 acme 2025-03-03 beta 2025-03-03 beta 2025-03-03 zeta]" {
			t.Fatalf("it fetched %s", got)
		}
		s.run(0, "retry", string(s.jobs("--routine", "etl")[0].ID), "--wait")
		if got := fmt.Sprint(taken()); got != "[2025-03-03 beta]" {
			t.Fatalf("the retry fetched %s", got)
		}

		s.run(0, "backfill", "etl", "--from", day(2), "--to", day(8), "--wait").says("left alone", "1 slot")
		week := taken()
		if len(week) != 6*3 || !slices.IsSortedFunc(week, func(a, b string) int { return strings.Compare(a[:10], b[:10]) }) {
			t.Errorf("the backfill fetched %v", week)
		}
		for n := 1; n <= 7; n++ {
			s.wantFile("warehouse/orders/"+day(n)+"/beta.json", `["beta","`+day(n)+`"]`)
		}
		if s.run(0, "backfill", "etl", "--from", day(2), "--to", day(8), "--wait").says("7 slots"); len(taken()) > 0 {
			t.Error("a second backfill ran slots again")
		}
		s.run(2, "backfill", "etl", "--from", day(8), "--to", day(2)).says("swap")
		s.run(2, "backfill", "etl", "--from", "yesterday", "--to", day(2)).says("is not a day")
		s.run(2, "backfill", "etl", "--from", "2999-01-01", "--to", "2999-01-02").says("no past slot")
		s.run(2, "backfill", "etl-tenant", "--from", day(2), "--to", day(2)).says("has no schedule")
	})
}

func TestReleaseExample(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	web := httptest.NewServer(http.FileServer(http.Dir(s.path("site/current"))))
	t.Cleanup(web.Close)
	phone := newEndpoint(t).up()
	s.write("server.yaml", "targets: {phone: {url: '"+phone.url("topic")+"'}}")
	// The build of v2 lacks the file that the site serves.
	s.write("project/build.sh", "#!/bin/sh\nmkdir -p \"$2\"\n[ \"$1\" = v2 ] || echo \"$1\" > \"$2/version\"\n")
	s.sh("mkdir site")
	s.example("release.yaml", "https://www.example.com", web.URL, "www.example.com", strconv.Quote(web.Listener.Addr().String()),
		"wait: 2m", "wait: 200ms", "retries: 2", "retries: 0")
	s.example("deploy.yaml")
	s.run(0, "check", "release.yaml", "deploy.yaml")
	s.run(0, "apply", "release.yaml", "deploy.yaml")
	s.serveOpenly("--settings", "server.yaml", "--slots", "1")

	for _, c := range []struct {
		version, answer, question string
		state                     jobctx.State
		reason                    jobctx.Reason
		children                  int
		live                      string
	}{
		{"v1", "approve", "Deploy v1 in place of nothing?", jobctx.Succeeded, "", 1, "v1\n"},
		{"v2", "approve", "Deploy v2 in place of v1?", jobctx.Failed, jobctx.ReasonToolError, 2, "v1\n"},
		{"v3", "deny", "Deploy v3 in place of v1?", jobctx.Failed, jobctx.ReasonApprovalDenied, 0, "v1\n"},
		{"v3", "approve", "Deploy v3 in place of v1?", jobctx.Succeeded, "", 1, "v3\n"},
	} {
		before := s.read("site/current/version")
		id := s.trigger("release", "--input", "version="+c.version)
		ask := s.awaitAsk()
		if s.wantFile("site/current/version", before); ask.Summary != c.question {
			t.Fatalf("it asks %q", ask.Summary)
		}
		s.run(0, c.answer, string(ask.ID))
		s.awaitEnd(id, c.state, c.reason)
		if s.wantFile("site/current/version", c.live); len(s.jobs("--parent", id)) != c.children {
			t.Errorf("%s had the children %+v", c.version, s.jobs("--parent", id))
		}
	}
	phone.await("v2 was rolled back to v1 (tool_error).")
	phone.wantCount("rolled back", 1)
}
