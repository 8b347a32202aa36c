package tests

import (
	"strings"
	"testing"

	"github.com/remit-run/remit/internal/testkit"
)

func TestPgBouncerIsNamedInTheURL(t *testing.T) {
	t.Parallel()
	cluster := testkit.OwnPostgres(t, "fsync=off")
	url := strings.Replace(cluster.URL, cluster.Addr, testkit.PgBouncer(t, cluster.Addr).Addr, 1)
	s := newSite(t)
	s.write("r.yaml", "steps: [{tool: echo, with: {text: through}}]")
	s.run(1, "run", "r.yaml", "--db", url).says("add pgbouncer=true")
	s.run(1, "run", "r.yaml", "--db", url+"&pgbouncer=yes").says("neither true nor false")
	s.run(0, "run", "r.yaml", "--db", url+"&pgbouncer=true").says("through")
}
