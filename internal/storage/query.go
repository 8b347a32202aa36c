package storage

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"

	"gorm.io/gorm"
)

// reader starts a query outside any transaction.
func (s *Store) reader(ctx context.Context) *gorm.DB { return s.read.WithContext(ctx) }

// wrap puts what was being done before an error, if there is one.
func wrap(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// scan returns what a query finds: a value, a row, or a slice of either. If it finds nothing, that is the zero value.
func scan[T any](query *gorm.DB) (found T, err error) {
	err = query.Scan(&found).Error
	return found, err
}

// raw is scan for SQL that is written out.
func raw[T any](db *gorm.DB, query string, args ...any) (T, error) {
	return scan[T](db.Raw(query, args...))
}

// findAll returns the rows that a query finds, each converted to the value that it stores.
func findAll[Row, T any](query *gorm.DB, doing string, convert func(Row) T) ([]T, error) {
	var rows []Row
	if err := query.Find(&rows).Error; err != nil {
		return nil, wrap(doing, err)
	}
	values := make([]T, len(rows))
	for i, row := range rows {
		values[i] = convert(row)
	}
	return values, nil
}

type bodyRow struct{ Body []byte }

// bodies decodes the JSON in the column body of the rows that a query finds, in the order of their ids.
func bodies[T any](query *gorm.DB, table string) ([]T, error) {
	var rows []bodyRow
	err := query.Table(table).Select("body").Order("id").Find(&rows).Error
	list := make([]T, len(rows))
	for i := 0; err == nil && i < len(rows); i++ {
		err = json.Unmarshal(rows[i].Body, &list[i])
	}
	if err != nil {
		return nil, wrap("read "+table, err)
	}
	return list, nil
}

// each passes the rows of a query to scan. It is for rows so many that gorm's reflection would show.
func (s *Store) each(ctx context.Context, scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := s.reader(ctx).Raw(query, args...).Rows()
	if err != nil {
		return err
	}
	return scanAll(rows, scan)
}

func scanAll(rows *sql.Rows, scan func(*sql.Rows) error) (err error) {
	for err == nil && rows.Next() {
		err = scan(rows)
	}
	return errors.Join(err, rows.Err(), rows.Close())
}

// requireRow returns a statement's error, or ifNone if it changed no row.
func requireRow(result *gorm.DB, ifNone error) error {
	if result.Error == nil && result.RowsAffected == 0 {
		return ifNone
	}
	return result.Error
}
