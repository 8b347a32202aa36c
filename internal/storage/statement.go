package storage

import (
	"database/sql"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
)

// One statement carries at most maxRows rows, or maxKeys keys.
const (
	maxRows = 128
	maxKeys = 512
)

// A statement builds multi-row SQL for the busiest writes, which go round gorm's
// reflection: submitting, claiming, and writing journals and results. Elsewhere SQL is written out only
// where a model cannot say it, as with the database's clock, a row lock or a subquery.
// Row counts are powers of two, so that drivers keep few prepared forms.
type statement struct {
	tx   tx
	text strings.Builder
	args []any
}

func (t tx) sql(text string, args ...any) *statement { return (&statement{tx: t}).add(text, args...) }

// add appends text in which each ? stands for one of args.
func (s *statement) add(text string, args ...any) *statement {
	if !s.tx.store.dialect.postgres {
		s.text.WriteString(text)
		s.args = append(s.args, args...)
		return s
	}
	for _, arg := range args {
		var before string
		before, text, _ = strings.Cut(text, "?")
		s.args = append(s.args, arg)
		s.text.WriteString(before)
		s.text.WriteByte('$')
		s.text.WriteString(strconv.Itoa(len(s.args)))
	}
	s.text.WriteString(text)
	return s
}

// in appends a test that the preceding column is one of values, which must not be empty.
func in[T string | []byte](s *statement, values []T) *statement {
	if s.tx.store.dialect.postgres {
		return s.add(" = ANY(?)", values)
	}
	s.add(" IN (?", values[0])
	for i := 1; i < 1<<bits.Len(uint(len(values)-1)); i++ {
		s.add(",?", values[min(i, len(values)-1)])
	}
	return s.add(")")
}

func (s *statement) exec() error {
	_, err := s.tx.Statement.ConnPool.ExecContext(s.tx.ctx, s.text.String(), s.args...)
	return err
}

func (s *statement) query(scan func(*sql.Rows) error) error {
	rows, err := s.tx.Statement.ConnPool.QueryContext(s.tx.ctx, s.text.String(), s.args...)
	if err != nil {
		return err
	}
	return scanAll(rows, scan)
}

// execIn runs a statement that ends with a column, for the rows in which that is one of any number of keys.
func (t tx) execIn(text string, keys []string, args ...any) error {
	for some := range slices.Chunk(keys, maxKeys) {
		if err := in(t.sql(text, args...), some).exec(); err != nil {
			return err
		}
	}
	return nil
}

// queryIn is execIn for a query, which goes on after the keys with ending.
func (t tx) queryIn(text string, keys []string, ending string, scan func(*sql.Rows) error) error {
	for some := range slices.Chunk(keys, maxKeys) {
		if err := in(t.sql(text), some).add(ending).query(scan); err != nil {
			return err
		}
	}
	return nil
}

// numbers is queryIn for a query that gives a number for each key.
func (t tx) numbers(text string, keys []string, ending string) (map[string]int64, error) {
	found := map[string]int64{}
	return found, t.queryIn(text, keys, ending, func(rows *sql.Rows) error {
		var key string
		var number int64
		err := rows.Scan(&key, &number)
		found[key] = number
		return err
	})
}

// insert adds rows to a table, given as "table (columns)". Values are strings, int64s or byte slices.
func insert[T any](t tx, into, ending string, rows []T, values func(T) []any) error {
	if t.store.dialect.postgres && len(rows) > 0 {
		return insertArrays(t, into, ending, rows, values)
	}
	tuple := "(?" + strings.Repeat(",?", strings.Count(into, ",")) + ")"
	for len(rows) > 0 {
		n := min(maxRows, 1<<(bits.Len(uint(len(rows)))-1))
		s := t.sql("INSERT INTO " + into + " VALUES ")
		s.args = make([]any, 0, n*len(tuple)/2)
		for i, row := range rows[:n] {
			if i > 0 {
				s.add(",")
			}
			s.add(tuple, values(row)...)
		}
		if err := s.add(ending).exec(); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

// insertArrays sends each column as an array, so that one prepared statement serves any number of rows.
func insertArrays[T any](t tx, into, ending string, rows []T, values func(T) []any) error {
	columns := strings.Count(into, ",") + 1
	texts, numbers, blobs := make([][]string, columns), make([][]int64, columns), make([][][]byte, columns)
	for _, row := range rows {
		for i, value := range values(row) {
			switch v := value.(type) {
			case string:
				texts[i] = append(texts[i], v)
			case int64:
				numbers[i] = append(numbers[i], v)
			case []byte:
				blobs[i] = append(blobs[i], v)
			default:
				return fmt.Errorf("insert into %s: a %T fits no array", into, value)
			}
		}
	}
	s := t.sql("INSERT INTO " + into + " SELECT ")
	for i := range columns {
		s.add(strings.Repeat(",", min(i, 1)))
		switch {
		case texts[i] != nil:
			addColumn(s, "text", texts[i])
		case numbers[i] != nil:
			addColumn(s, "bigint", numbers[i])
		default:
			s.add("unnest(?::bytea[])", blobs[i])
		}
	}
	return s.add(ending).exec()
}

// addColumn selects a column's values. Arrays in the select list are read in step, without the copy that PostgreSQL
// makes of those after FROM. A value that every row has is sent once; the rows' key always differs, and so counts them.
func addColumn[T comparable](s *statement, kind string, values []T) {
	if len(values) >= manyRows && slices.Equal(values[1:], values[:len(values)-1]) {
		s.add("?::"+kind, values[0])
	} else {
		s.add("unnest(?::"+kind+"[])", values)
	}
}

// manyRows keeps small inserts to one prepared statement, whichever of their columns happen to be alike.
const manyRows = 256
