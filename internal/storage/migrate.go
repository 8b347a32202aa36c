package storage

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"math"
)

// Migrations are numbered from 1 without gaps, and never edited once released.
//
//go:embed migrations/*.sql
var migrations embed.FS

// migrationLock is the PostgreSQL advisory lock that starting processes take turns under.
const migrationLock = math.MaxInt32 - 7420

func (s *Store) migrate(ctx context.Context) error {
	files, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	// A database that is up to date needs no write lock. An error here only means that it is new.
	version, err := raw[int](s.reader(ctx), "SELECT MAX(version) FROM migrations")
	if err != nil || version < len(files) {
		err := s.transact(ctx, func(t tx) (err error) {
			version, err = t.upgrade(files)
			return err
		})
		if err != nil {
			return wrap("migrate the database", err)
		}
	}
	if version > len(files) {
		return fmt.Errorf("the database has format %d, from a newer Remit, and this one knows formats up to %d; "+
			"nothing was changed: upgrade Remit to open it", version, len(files))
	}
	return s.reader(ctx).Raw("SELECT id FROM installation").Scan(&s.installation).Error
}

func (t tx) upgrade(files []string) (version int, err error) {
	if t.store.dialect.postgres {
		if err := t.Exec("SELECT pg_advisory_xact_lock(?)", migrationLock).Error; err != nil {
			return 0, err
		}
	}
	if err := t.Exec("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)").Error; err != nil {
		return 0, err
	}
	if err := t.Raw("SELECT COALESCE(MAX(version), 0) FROM migrations").Scan(&version).Error; err != nil {
		return 0, err
	}
	fresh := version == 0
	for ; version < len(files); version++ {
		script, err := migrations.ReadFile(files[version])
		if err != nil {
			return 0, err
		}
		_, err = t.Statement.ConnPool.ExecContext(t.ctx, t.store.dialect.types.Replace(string(script)))
		if err != nil {
			return 0, fmt.Errorf("%s: %w", files[version], err)
		}
		if err := t.Exec("INSERT INTO migrations VALUES (?)", version+1).Error; err != nil {
			return 0, err
		}
	}
	if fresh {
		err = t.Exec("INSERT INTO installation (id) VALUES (?)", newID()).Error
	}
	return version, err
}
