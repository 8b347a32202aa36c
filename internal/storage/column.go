package storage

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"gorm.io/gorm"
)

// millis is a stored time. Zero means none.
type millis int64

func at(t time.Time) millis {
	if t.IsZero() {
		return 0
	}
	return millis(t.UnixMilli())
}

func (m millis) time() time.Time {
	if m == 0 {
		return time.Time{}
	}
	return time.UnixMilli(int64(m)).UTC()
}

// storable makes text fit a column of either database.
func storable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\uFFFD"), "\uFFFD")
}

// A blob is bytes as one argument. Given a plain slice after "(", gorm would list its elements.
type blob []byte

func (b blob) Value() (driver.Value, error) { return []byte(b), nil }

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
		return nil, fmt.Errorf("read %s: %w", table, err)
	}
	return list, nil
}
