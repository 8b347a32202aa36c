package main

import (
	"database/sql"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"path/filepath"
	"strings"
	"time"
)

var few = flag.Int("few", 2500, "jobs of the small installation in the pages measure; the default fills every list")

const itemsRoutine = `
inputs: {rows: ""}
steps: [{tool: echo, with: {text: "${{ item }}"}, for_each: "${{ inputs.rows }}", parallel: 64}]
`

// copyJobs stores earlier copies of one job, spread over the routines. One in 49 has failed.
const copyJobs = `
	WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < %d)
	INSERT INTO jobs (id, routine, state, reason, hold, lane, detail, cause, queue, node, machine, holder,
		dedupe, scratch, missed, scheduled_at, created_at, started_at, ended_at, digest, envelope)
	SELECT '500000000' || (1000000000 + n) || substr('0123456789abcdefghjkmnpqrstvwxyz', n %% 32 + 1, 1),
		'r' || (1000 + n %% %d),
		CASE WHEN n %% 49 = 0 THEN 'failed' ELSE state END, CASE WHEN n %% 49 = 0 THEN 'timeout' ELSE reason END,
		hold, lane, detail, cause, queue, node, machine, holder, dedupe, scratch,
		missed, scheduled_at, created_at, started_at, ended_at, digest, envelope
	FROM numbers, (SELECT * FROM jobs WHERE routine = 'r1000') AS original`

// A visitor is a browser that is signed in to a server.
type visitor struct {
	server
	client        *http.Client
	address       string
	job, itemsJob string
}

// pages compares the time that each page takes on a large installation and on a small one.
func (b *bench) pages() {
	for _, postgres := range []bool{false, true} {
		name := map[bool]string{false: "SQLite", true: "PostgreSQL"}[postgres]
		if !strings.Contains(name, *only) {
			continue
		}
		small, large := b.visit(postgres, 25, *few, 10), b.visit(postgres, 1_000, *stored, 10_000)
		small.load("/jobs/JOB") // so that neither server is timed on its very first page
		large.load("/jobs/JOB")
		first := large.load("/jobs/ITEMS")
		ratio(name+": the first look at 10,000 items", first.Seconds(), small.load("/jobs/ITEMS").Seconds())
		span("its calls, which follow", large.load("/jobs/ITEMS?calls"))
		yesterday := time.Now().AddDate(0, 0, -1).Format(time.DateOnly)
		for _, page := range []string{
			"/", "/routines", "/routines?q=r100", "/routines/r1000",
			"/jobs", "/jobs?routine=r1000", "/jobs?q=nowhere", "/jobs?q=JOB",
			"/jobs?state=failed&since=" + yesterday, "/jobs?reason=timeout",
			"/jobs/JOB", "/jobs/ITEMS", "/workers", "/audit",
		} {
			var took [2][]time.Duration
			for range 21 {
				took[0], took[1] = append(took[0], small.load(page)), append(took[1], large.load(page))
			}
			what := fmt.Sprintf("%s (%s)", page, median(took[1]).Round(100*time.Microsecond))
			ratio(what, median(took[1]).Seconds(), median(took[0]).Seconds())
		}
		small.kill()
		large.kill()
	}
}

// visit makes an installation with so many routines and jobs, and one job of so many items.
func (b *bench) visit(postgres bool, routines, jobs, items int) visitor {
	s := b.site("", "")
	driver, source := "sqlite3", filepath.Join(s.dir, "data", "remit.db")+"?_busy_timeout=60000"
	if postgres {
		driver, source = "pgx", get(b.postgres.Database())
		s = b.site(source, "")
	}
	for i := range routines {
		routine := strings.Replace(noopRoutine, "name: noop", "inputs: {to: staging}", 1)
		s.write(fmt.Sprintf("routines/r%d.yaml", 1000+i), routine)
	}
	s.write("routines/items.yaml", itemsRoutine)
	s.run("apply", "routines")
	v := visitor{server: s.serve(), client: &http.Client{Jar: get(cookiejar.New(nil))}}
	latest := func(trigger ...string) string {
		s.run(append([]string{"trigger", "--wait"}, trigger...)...)
		out, _ := s.run("jobs", "--limit", "1")
		return strings.Fields(strings.Split(out, "\n")[1])[0]
	}
	v.job, v.itemsJob = latest("r1000"), latest("items", "--input", "rows="+strings.Repeat("x\n", items))

	db := get(sql.Open(driver, source))
	get(db.ExecContext(b.ctx, fmt.Sprintf(copyJobs, jobs, routines)))
	if postgres { // as autovacuum soon would
		get(db.ExecContext(b.ctx, "VACUUM ANALYZE jobs"))
	}
	must(db.Close())

	out, _ := s.run("login")
	link := get(url.Parse(strings.TrimSpace(out)))
	v.address = "http://" + link.Host
	must(get(v.client.PostForm(v.address+link.Path, link.Query())).Body.Close())
	return v
}

func (v visitor) load(page string) time.Duration {
	began := time.Now()
	response := get(v.client.Get(v.address + strings.NewReplacer("JOB", v.job, "ITEMS", v.itemsJob).Replace(page)))
	get(io.Copy(io.Discard, response.Body))
	must(response.Body.Close())
	if response.StatusCode != http.StatusOK {
		panic(page + ": " + response.Status)
	}
	return time.Since(began)
}
