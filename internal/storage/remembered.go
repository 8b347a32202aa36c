package storage

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

type rememberedRow struct {
	Routine   string
	Name      string
	Value     string
	Untrusted bool
	Job       jobctx.JobID
	KeptAt    millis
}

func (rememberedRow) TableName() string { return "remembered" }

func (t tx) remember(routine string, job jobctx.JobID, e execution.Effect) error {
	for _, key := range slices.Sorted(maps.Keys(e.Remember)) {
		row := rememberedRow{routine, key, storable(e.Remember[key]), e.Untrusted, job, at(t.now)}
		if err := t.upsert(&row, []string{"routine", "name"}, "value", "untrusted", "job", "kept_at"); err != nil {
			return err
		}
	}
	return nil
}

// Remembered returns what a routine's jobs have kept for later ones, by key.
func (s *Store) Remembered(ctx context.Context, routine string) ([]resource.Remembered, error) {
	query := s.reader(ctx).Where("routine = ?", storable(routine)).Order("name")
	return findAll(query, fmt.Sprintf("read what %q remembers", routine), func(row rememberedRow) resource.Remembered {
		return resource.Remembered{
			Key: row.Name, Value: row.Value, Untrusted: row.Untrusted, Job: row.Job, At: row.KeptAt.time(),
		}
	})
}

// Forget drops one of a routine's remembered values.
func (s *Store) Forget(ctx context.Context, routine, key, author string) error {
	return s.transact(ctx, func(t tx) error {
		err := requireRow(t.Delete(&rememberedRow{}, "routine = ? AND name = ?", storable(routine), storable(key)),
			refusal.NotFoundf("the routine %q remembers no %q; `remit state %[1]s` lists its keys", routine, key))
		if err != nil {
			return err
		}
		return t.change(routine, author, "forgot "+key)
	})
}
