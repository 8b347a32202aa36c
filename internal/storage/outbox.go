package storage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"gorm.io/gorm"

	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/internal/notice"
	"github.com/remit-run/remit/jobctx"
)

const (
	// targetMemory is how long notices are kept for a target that no server has any more.
	targetMemory = 7 * 24 * time.Hour
	// deliveryLife is how long a target that never answers is tried.
	deliveryLife = 30 * 24 * time.Hour
)

// A Target is a place that some server sends notices to. Servers that give one name mean the same place.
type Target struct {
	Name string
	// OptIn keeps it from routines that do not name it.
	OptIn bool
}

// A Delivery is a notice on its way to one target.
type Delivery struct {
	Notice
	Target string
	// At is when the thing happened.
	At time.Time
	// Attempts counts the tries, this one included.
	Attempts int

	id string
}

type noticeRow struct {
	Notice
	ID        string
	CreatedAt millis `gorm:"autoCreateTime:false"`
}

func (noticeRow) TableName() string { return "notices" }

type deliveryRow struct {
	Row      noticeRow `gorm:"embedded"`
	Target   string
	Attempts int
}

func (deliveryRow) TableName() string { return "deliveries" }

type targetRow struct {
	Target
	AddedAt, SeenAt millis
}

func (targetRow) TableName() string { return "targets" }

func (t tx) deliveries(target string) *gorm.DB {
	return t.Model(&deliveryRow{}).Where("target = ?", target)
}

// OfferTargets says that this server sends to targets, and makes what waits for them due.
// A target gets the notices made since it was first offered. Offer them again at least daily.
func (s *Store) OfferTargets(ctx context.Context, targets []Target) error {
	return s.transact(ctx, func(t tx) error {
		now := at(t.now)
		for _, target := range targets {
			err := errors.Join(
				t.upsert(&targetRow{target, now, now}, []string{"name"}, "opt_in", "seen_at"),
				t.deliveries(target.Name).Where("held_until <= ?", now).Update("ready_at", 0).Error)
			if err != nil {
				return err
			}
		}
		return errors.Join(
			t.Delete(&targetRow{}, "seen_at < ?", at(t.now.Add(-targetMemory))).Error,
			t.Delete(&deliveryRow{}, "created_at < ? OR target NOT IN (SELECT name FROM targets)",
				at(t.now.Add(-deliveryLife))).Error)
	})
}

// SpreadNotices turns a batch of notices into deliveries for the targets of all servers, as each
// routine's notify says. It returns a line for each target that a routine names and no server has.
func (s *Store) SpreadNotices(ctx context.Context) (unknown []string, err error) {
	var notices []noticeRow
	err = s.reader(ctx).Order("id").Limit(4 * maxRows).Find(&notices).Error
	if err != nil || len(notices) == 0 {
		return nil, err
	}
	var names []string
	for _, n := range notices {
		names = append(names, n.Routine)
	}
	routines, err := s.Routines(ctx, distinct.Sorted(names)...)
	if err != nil {
		return nil, err
	}
	var targets []targetRow
	if err := s.reader(ctx).Find(&targets).Error; err != nil {
		return nil, err
	}
	wishes, known := map[string]jobctx.Notify{}, map[string]bool{}
	for _, target := range targets {
		known[target.Name] = true
	}
	for _, r := range routines {
		if r.Notify != nil {
			wishes[r.Name] = *r.Notify
		}
		for _, name := range wishes[r.Name].Targets {
			if !known[name] {
				unknown = append(unknown,
					fmt.Sprintf("the routine %q notifies %q, which no server's settings name", r.Name, name))
			}
		}
	}
	return unknown, s.transact(ctx, func(t tx) error {
		for _, n := range notices {
			taken := t.Delete(&noticeRow{}, "id = ?", n.ID) // of two servers, one deletes it
			if taken.Error != nil {
				return taken.Error
			}
			for _, target := range targets {
				wanted := notice.Wanted(wishes[n.Routine], n.Kind, target.Name, target.OptIn)
				if taken.RowsAffected == 0 || n.CreatedAt < target.AddedAt || !wanted {
					continue
				}
				if err := t.Create(&deliveryRow{Row: n, Target: target.Name}).Error; err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// An Outbox counts the deliveries of one target: all that wait, and those that may be tried now.
type Outbox struct {
	Target       string
	Waiting, Due int
}

// Outboxes returns those that are not empty.
func (s *Store) Outboxes(ctx context.Context) ([]Outbox, error) {
	now := at(s.Now())
	return raw[[]Outbox](s.reader(ctx), `
		SELECT target, COUNT(*) AS waiting, COUNT(CASE WHEN ready_at <= ? AND held_until <= ? THEN 1 END) AS due
		FROM deliveries GROUP BY target`, now, now)
}

// TakeDelivery returns a target's oldest due delivery, or nil, and keeps other servers from it for a time.
func (s *Store) TakeDelivery(ctx context.Context, target string, lease time.Duration) (*Delivery, error) {
	var rows []deliveryRow
	// One that has failed a few times may be at fault itself, so it does not stand before newer ones.
	take := `
		UPDATE deliveries SET held_until = ?, attempts = attempts + 1
		WHERE target = ? AND id = (
				SELECT id FROM deliveries WHERE target = ? AND ready_at <= ? AND held_until <= ?
				ORDER BY CASE WHEN attempts < 3 THEN 0 ELSE attempts END, id LIMIT 1` + s.dialect.skip + `)
			AND NOT EXISTS (SELECT 1 FROM deliveries WHERE target = ? AND ready_at > ? AND held_until > ?)
		RETURNING attempts, id, kind, routine, job, approval, detail, created_at`
	err := s.transact(ctx, func(t tx) error {
		now := at(t.now)
		return t.Raw(take, at(t.now.Add(lease)), target, target, now, now, target, now, now).Scan(&rows).Error
	})
	if err != nil || len(rows) == 0 {
		return nil, err
	}
	row := rows[0].Row
	return &Delivery{
		Notice: row.Notice, Target: target, At: row.CreatedAt.time(), Attempts: rows[0].Attempts, id: row.ID,
	}, nil
}

// FinishDelivery removes a delivery that has arrived, or is no longer worth sending.
func (s *Store) FinishDelivery(ctx context.Context, d *Delivery) error {
	return s.remove(ctx, &deliveryRow{}, "target = ? AND id = ?", d.Target, d.id)
}

// PauseTarget gives back a delivery whose target asked for a wait. Until that is over, no server
// takes any of the target's deliveries. The mark of a pause is a delivery that is both held and not ready.
func (s *Store) PauseTarget(ctx context.Context, d *Delivery, wait time.Duration) error {
	return s.transact(ctx, func(t tx) error {
		until := at(t.now.Add(wait))
		return t.deliveries(d.Target).Where("id = ?", d.id).
			Updates(map[string]any{"held_until": until, "ready_at": until}).Error
	})
}

// PostponeDelivery gives back a delivery that failed, to be tried again after a delay.
func (s *Store) PostponeDelivery(ctx context.Context, d *Delivery, delay time.Duration) error {
	return s.transact(ctx, func(t tx) error {
		return t.deliveries(d.Target).Where("id = ? AND attempts = ?", d.id, d.Attempts).
			Updates(map[string]any{"held_until": 0, "ready_at": at(t.now.Add(delay))}).Error
	})
}
