package storage

import (
	"database/sql"
	"maps"
	"slices"
	"strings"
)

// record writes the writes whose fence still matches, and marks them as leased.
func (t tx) record(writes []*journalWrite) error {
	// all who lock several jobs do so in this order
	slices.SortStableFunc(writes, func(a, b *journalWrite) int { return strings.Compare(a.job.ID, b.job.ID) })
	for some := range slices.Chunk(writes, maxKeys) {
		if err := t.fence(some); err != nil {
			return err
		}
	}
	var rows []journalRow
	var again bool
	var pinned []string
	var ended []result
	rulesets := map[string]*journalWrite{}
	for _, e := range writes {
		if !e.leased {
			continue
		}
		rows, again = append(rows, e.rows...), again || e.again
		if len(e.effects) > 0 {
			if err := t.cause(e); err != nil {
				return err
			}
		}
		if e.pin {
			pinned = append(pinned, e.job.ID)
		}
		if e.ruleset != nil {
			rulesets[e.ruleset.digest] = e
		}
		if e.end != nil {
			ended = append(ended, result{e.job, *e.end})
		}
	}
	for _, digest := range slices.Sorted(maps.Keys(rulesets)) {
		if err := t.saveRuleset(rulesets[digest].ruleset, rulesets[digest].usedUntil); err != nil {
			return err
		}
	}
	if err := t.execIn("UPDATE jobs SET machine = ? WHERE id", pinned, t.store.machine); err != nil {
		return err
	}
	if err := t.insertJournal(rows, again); err != nil {
		return err
	}
	return t.finish(ended)
}

// fence finds out which writes' leases hold, and keeps that so until the transaction ends.
func (t tx) fence(writes []*journalWrite) error {
	ids := make([]string, len(writes))
	usual := true
	for i, e := range writes {
		ids[i], e.leased, e.stop = e.job.ID, false, ""
		usual = usual && e.job.Fence == 1 && e.job.Routine != ""
	}
	// Mostly every job is on its first lease and none is to stop, which one number shows.
	if usual {
		var count int
		const query = "SELECT COUNT(*) FROM (SELECT 1 FROM jobs WHERE " + stillRunning +
			" AND fence = 1 AND cancel = '' AND id"
		err := t.queryIn(query, ids, t.store.dialect.lock+") AS held", func(rows *sql.Rows) error {
			return rows.Scan(&count)
		})
		if err != nil {
			return err
		}
		if count == len(writes) {
			for _, e := range writes {
				e.leased = true
			}
			return nil
		}
	}
	current := make(map[string]*jobRow, len(writes))
	const query = "SELECT id, routine, fence, cancel FROM jobs WHERE " + stillRunning + " AND id"
	err := t.queryIn(query, ids, t.store.dialect.lock, func(rows *sql.Rows) error {
		var row jobRow
		err := rows.Scan(&row.ID, &row.Routine, &row.Fence, (*string)(&row.Cancel))
		current[row.ID] = &row
		return err
	})
	for _, e := range writes {
		if row := current[e.job.ID]; row != nil && row.Fence == e.job.Fence {
			e.leased, e.stop, e.job.Routine = true, row.Cancel, row.Routine
		}
	}
	return err
}
