package storage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"
)

func (s *Store) connectPostgres(ctx context.Context, address string) error {
	cfg, err := pgx.ParseConfig(address)
	if err != nil {
		return errors.New("--db is not a valid URL: write postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	}
	if cfg.ConnectTimeout == 0 {
		cfg.ConnectTimeout = 5 * time.Second
	}
	cfg.RuntimeParams["idle_in_transaction_session_timeout"] = postgresIdleInTransaction
	// Plans are cached, and one that was made while a table was small would go on reading all of it.
	cfg.RuntimeParams["enable_seqscan"] = "off"
	cfg.RuntimeParams["enable_bitmapscan"] = "off"
	cfg.RuntimeParams["jit"] = "off"
	pool := stdlib.OpenDB(*cfg)
	pool.SetMaxOpenConns(8)
	pool.SetMaxIdleConns(8)
	s.dialect = postgresDialect
	if s.write, err = gorm.Open(postgres.New(postgres.Config{Conn: pool}), gormConfig()); err == nil {
		s.read, err = s.write, pool.PingContext(ctx)
	}
	if err != nil {
		return fmt.Errorf("reach PostgreSQL (check --db): %w", err)
	}
	return nil
}
