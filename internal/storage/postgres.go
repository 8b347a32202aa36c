package storage

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
)

func (s *Store) connectPostgres(ctx context.Context, address string) error {
	cfg, err := pgx.ParseConfig(address)
	if err != nil {
		return errors.New("--db is not a valid URL: write postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	cfg.ConnectTimeout = cmp.Or(cfg.ConnectTimeout, 5*time.Second)
	s.dialect = postgresDialect
	if err := s.tuneSessions(cfg); err != nil {
		return err
	}
	pool := stdlib.OpenDB(*cfg)
	pool.SetMaxOpenConns(8)
	pool.SetMaxIdleConns(8)
	if s.write, err = gorm.Open(postgres.New(postgres.Config{Conn: pool}), gormConfig()); err == nil {
		s.read, err = s.write, pool.PingContext(ctx)
	}
	pg, ok := errors.AsType[*pgconn.PgError](err)
	if ok && strings.Contains(pg.Message, "unsupported startup parameter") {
		return wrap("reach PostgreSQL (through PgBouncer, add pgbouncer=true to the URL's query)", err)
	}
	return wrap("reach PostgreSQL (check --db)", err)
}

// tuneSessions gives connections their settings. Behind PgBouncer each transaction may get another
// session, so there nothing can be kept in one: neither a setting nor a prepared statement.
func (s *Store) tuneSessions(cfg *pgx.ConnConfig) error {
	pooled, err := strconv.ParseBool(cmp.Or(cfg.RuntimeParams["pgbouncer"], "false"))
	if err != nil {
		return errors.New("pgbouncer in --db is neither true nor false: write pgbouncer=true, or leave it out")
	}
	delete(cfg.RuntimeParams, "pgbouncer")
	if pooled {
		cfg.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
		s.dialect.begin = "SET LOCAL idle_in_transaction_session_timeout = " + postgresIdleInTransaction
		return nil
	}
	cfg.RuntimeParams["idle_in_transaction_session_timeout"] = postgresIdleInTransaction
	// Plans are cached, and one that was made while a table was small would go on reading all of it.
	cfg.RuntimeParams["enable_seqscan"] = "off"
	cfg.RuntimeParams["enable_bitmapscan"] = "off"
	cfg.RuntimeParams["jit"] = "off"
	return nil
}
