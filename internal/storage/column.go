package storage

import (
	"database/sql/driver"
	"strings"
	"time"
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
