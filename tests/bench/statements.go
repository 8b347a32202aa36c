package main

import (
	"flag"
	"fmt"

	"github.com/jackc/pgx/v5"
)

var statements = flag.Bool("statements", false, "print the statements that PostgreSQL spent the most time on")

func postgresSettings() []string {
	if *statements {
		return []string{"shared_preload_libraries=pg_stat_statements"}
	}
	return nil
}

// printStatements is the server's side of a profile.
func (b *bench) printStatements() {
	conn := get(pgx.Connect(b.ctx, b.postgres.URL))
	defer func() { must(conn.Close(b.ctx)) }()
	get(conn.Exec(b.ctx, "CREATE EXTENSION pg_stat_statements"))
	const slowest = `
		SELECT sum(total_exec_time), sum(calls), query FROM pg_stat_statements
		GROUP BY query ORDER BY 1 DESC LIMIT 12`
	rows := get(conn.Query(b.ctx, slowest))
	var millis float64
	var calls int64
	var query string
	fmt.Println("\nstatements")
	get(pgx.ForEachRow(rows, []any{&millis, &calls, &query}, func() error {
		_, err := fmt.Printf("  %6.0f ms %6d calls  %.110s\n", millis, calls, query)
		return err
	}))
}
