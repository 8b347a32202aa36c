package storage

import (
	"context"
	"database/sql"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/remit-run/remit/internal/distinct"
	"github.com/remit-run/remit/internal/refusal"
	"gorm.io/gorm"
)

const (
	idAlphabet   = "0123456789abcdefghjkmnpqrstvwxyz"
	idOrdered    = 11 // characters of time and count; the rest are random, but for the last
	idLength     = 20
	idSure       = 9  // characters that no id starts with and another ends with, but by a chance of one in millions
	idCountBit   = 12 // bits that order the ids of one millisecond
	idMomentBits = 8  // of milliseconds, which makes a moment about a quarter of a second
)

var lastTick atomic.Uint64

// newID returns an id that sorts after those that this process made before, and
// whose ending is random, so that a short suffix is enough to name it.
func newID() string {
	tick := uint64(time.Now().UnixMilli()) << idCountBit
	for {
		last := lastTick.Load()
		tick = max(tick, last+1)
		if lastTick.CompareAndSwap(last, tick) {
			break
		}
	}
	var id [idLength]byte
	spell(id[:idOrdered], tick)
	spell(id[idOrdered:idLength-1], rand.Uint64())
	// The index of endings is ordered by the last character. Jobs of one moment share it, and so share a page.
	spell(id[idLength-1:], tick>>(idCountBit+idMomentBits))
	return string(id[:])
}

func spell(out []byte, n uint64) {
	for i := len(out) - 1; i >= 0; i-- {
		out[i], n = idAlphabet[n%32], n/32
	}
}

// A listing is a table whose rows people name by id. The command that lists them has its name.
type listing struct {
	table, noun string
	// owners is the table with whatever it takes to know a row's routine.
	owners string
	// endings selects the ids that are LIKE @pattern, whose last character is @last.
	endings string
}

var (
	jobListing = listing{"jobs", "job", "jobs", `
		SELECT id FROM jobs WHERE ended_at > 0 AND substr(id, 20) = @last AND id LIKE @pattern
		UNION ALL SELECT id FROM jobs WHERE ` + isLive + ` AND id LIKE @pattern`}
	askListing = listing{"approvals", "ask", "approvals JOIN jobs ON jobs.id = approvals.job",
		"SELECT id FROM approvals WHERE id LIKE @pattern"}
	grantListing = listing{"grants", "grant", "grants", "SELECT id FROM grants WHERE id LIKE @pattern"}
)

func (l listing) notFound(id string) error {
	return refusal.NotFoundf("no %s has the id %q; `remit %s` lists them", l.noun, id, l.table)
}

// resolve returns the one id of a listing that starts or ends with short.
// With patterns, it looks only among the records of the routines that one of them matches.
func (s *Store) resolve(ctx context.Context, l listing, short string, patterns []string) (_ string, err error) {
	var ids []string
	short = strings.ToLower(strings.TrimSpace(short))
	if short != "" && strings.Trim(short, idAlphabet) == "" { // else it is part of no id
		ids, err = s.candidates(ctx, l, short, patterns)
	}
	switch {
	case err != nil:
		return "", wrap("find "+l.noun, err)
	case len(ids) == 0:
		return "", l.notFound(short)
	case len(ids) > 1:
		return "", refusal.Conflictf("%q fits more than one %s, such as %s and %s; give more of the id",
			short, l.noun, ids[0], ids[1])
	}
	return ids[0], nil
}

// candidates returns at least two of the ids that start or end with short, if there are so many.
// No record outside the patterns is found, or makes a short id ambiguous.
func (s *Store) candidates(ctx context.Context, l listing, short string, patterns []string) ([]string, error) {
	db := s.reader(ctx)
	firstTwo := func(ids *gorm.DB) ([]string, error) {
		query := db.Table("(?) AS named", ids)
		if len(patterns) > 0 {
			query = query.Where("EXISTS (?)", s.matching(db.Table(l.owners).Where(l.table+".id = named.id"), patterns))
		}
		return scan[[]string](query.Limit(2))
	}
	ids, err := firstTwo(db.Table(l.table).Select("id").Where("id BETWEEN ? AND ?", short, short+"~"))
	plainlyAStart := len(ids) > 1 || len(ids) == 1 && len(short) >= idSure
	if err != nil || plainlyAStart || len(short) >= idLength {
		return ids, err
	}
	endings, err := firstTwo(
		db.Raw(l.endings, sql.Named("last", short[len(short)-1:]), sql.Named("pattern", "%"+short)))
	return distinct.Sorted(append(ids, endings...)), err
}
