package storage

import (
	"context"
	"fmt"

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
	var rows []changeRow
	err := s.read.WithContext(ctx).Where("routine = ?", storable(routine)).Order("id DESC").Limit(100).Find(&rows).Error
	if err != nil {
		return nil, fmt.Errorf("list changes: %w", err)
	}
	changes := make([]resource.Change, len(rows))
	for i, row := range rows {
		changes[i] = resource.Change{Routine: row.Routine, At: row.MadeAt.time(), Author: row.Author, What: row.What}
	}
	return changes, nil
}
