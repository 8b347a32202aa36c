package storage

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// Prune deletes one small batch of the jobs that ended before a time, with all
// that belongs to them, and other records that have run out. It reports whether more may be left.
func (s *Store) Prune(ctx context.Context, before time.Time) (more bool, err error) {
	// Ids follow creation, so old jobs come first, and the search stops at the first young one.
	// A live parent has yet to read its children's results.
	const query = `
		SELECT id FROM (SELECT id, parent, ended_at FROM jobs WHERE ended_at > 0 ORDER BY id LIMIT ?) AS oldest
		WHERE ended_at < ? AND NOT EXISTS (SELECT 1 FROM jobs WHERE id = oldest.parent AND ended_at = 0) LIMIT ?`
	ids, err := raw[[]string](s.reader(ctx), query, 64*maxRows, at(before), maxRows)
	if err != nil {
		return false, wrap("prune jobs", err)
	}
	err = s.transact(ctx, func(t tx) error {
		if len(ids) == 0 {
			return errors.Join(
				t.pruneRulesets(before),
				t.pruneFolders(),
				t.pruneTools(),
				t.Delete(&grantRow{}, "expires_at < ?", at(t.now)).Error,
				t.Delete(&noticeRow{}, "created_at < ?", at(before)).Error,
				t.Exec("DELETE FROM workers WHERE heartbeat < "+s.dialect.now+" - ? AND id NOT IN "+
					"(SELECT session FROM jobs WHERE "+isRunning+" UNION SELECT holder FROM jobs WHERE "+isLive+")",
					workerMemory.Milliseconds()).Error)
		}
		for _, from := range []string{
			"journal WHERE job", "approvals WHERE job", "artifacts WHERE job", "requesters WHERE job",
			"trees WHERE job",
			"jobs WHERE id",
		} {
			if err := t.execIn("DELETE FROM "+from, ids); err != nil {
				return err
			}
		}
		return nil
	})
	return len(ids) > 0 && err == nil, wrap("prune jobs", err)
}

// workerMemory is how long a silent worker's record is kept.
const workerMemory = 30 * 24 * time.Hour

// Unused returns those of the named scratch folders that no stored job works in.
func (s *Store) Unused(ctx context.Context, folders []jobctx.JobID) ([]jobctx.JobID, error) {
	used, err := raw[[]jobctx.JobID](s.reader(ctx),
		"SELECT id FROM jobs WHERE id IN ? UNION SELECT scratch FROM jobs WHERE scratch <> '' AND scratch IN ?",
		folders, folders)
	if err != nil {
		return nil, wrap("find unused scratch folders", err)
	}
	return slices.DeleteFunc(slices.Clone(folders), func(id jobctx.JobID) bool {
		return slices.Contains(used, id)
	}), nil
}
