package storage

import (
	"context"
	"fmt"
	"time"
)

// A Change is one entry in the record of who did what to a routine.
type Change struct {
	Routine string    `json:"routine"`
	At      time.Time `json:"at"`
	Author  string    `json:"author"`
	What    string    `json:"what"`
}

type changeRow struct {
	ID, Routine  string
	MadeAt       millis
	Author, What string
}

func (changeRow) TableName() string { return "changes" }

func (t tx) change(routine, author, what string) error {
	return t.Create(&changeRow{newID(), routine, at(t.now), storable(author), storable(what)}).Error
}

// Changes returns the last hundred changes of a routine, newest first.
func (s *Store) Changes(ctx context.Context, routine string) ([]Change, error) {
	var rows []changeRow
	if err := s.read.WithContext(ctx).Where("routine = ?", storable(routine)).Order("id DESC").Limit(100).Find(&rows).Error; err != nil {
		return nil, fmt.Errorf("list changes: %w", err)
	}
	changes := make([]Change, len(rows))
	for i, row := range rows {
		changes[i] = Change{row.Routine, row.MadeAt.time(), row.Author, row.What}
	}
	return changes, nil
}
