package storage

import (
	"context"

	"github.com/remit-run/remit/internal/resource"
)

type changeRow struct {
	ID, Routine  string
	MadeAt       millis
	Author, What string
}

func (changeRow) TableName() string { return "changes" }

func (t tx) change(routine, author, what string) error {
	if err := t.auditChange(routine, author, what); err != nil {
		return err
	}
	return t.Create(&changeRow{newID(), routine, at(t.now), storable(author), storable(what)}).Error
}

// Changes returns the last hundred changes of a routine, newest first.
func (s *Store) Changes(ctx context.Context, routine string) ([]resource.Change, error) {
	query := s.reader(ctx).Where("routine = ?", storable(routine)).Order("id DESC").Limit(100)
	return findAll(query, "list changes", func(row changeRow) resource.Change {
		return resource.Change{Routine: row.Routine, At: row.MadeAt.time(), Author: row.Author, What: row.What}
	})
}
