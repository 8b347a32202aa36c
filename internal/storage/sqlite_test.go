//go:build cgo

package storage_test

import (
	"testing"

	"github.com/mattn/go-sqlite3"
)

// Before 3.51.3, SQLite could corrupt a database in WAL mode that several processes write.
func TestSQLiteIsRecentEnough(t *testing.T) {
	if _, number, _ := sqlite3.Version(); number < 3_051_003 {
		t.Errorf("SQLite is version %d", number)
	}
}
