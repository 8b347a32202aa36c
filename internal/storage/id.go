package storage

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/remit-run/remit/internal/refusal"
)

const (
	idAlphabet = "0123456789abcdefghjkmnpqrstvwxyz"
	idOrdered  = 11 // characters of time and count; the rest are random
	idLength   = 20
	idSure     = 9  // characters that no id starts with and another ends with, but by a chance of one in millions
	idCountBit = 12 // bits that order the ids of one millisecond
)

var lastTick atomic.Uint64

// newID returns an id that sorts after those that this process made before, and
// whose ending is random, so that a short suffix is enough to name it.
func newID() string {
	tick := uint64(time.Now().UnixMilli()) << idCountBit
	for {
		last := lastTick.Load()
		if tick = max(tick, last+1); lastTick.CompareAndSwap(last, tick) {
			break
		}
	}
	var id [idLength]byte
	spell(id[:idOrdered], tick)
	spell(id[idOrdered:], rand.Uint64())
	return string(id[:])
}

func spell(out []byte, n uint64) {
	for i := len(out) - 1; i >= 0; i-- {
		out[i], n = idAlphabet[n%32], n/32
	}
}

// resolve returns the one id of a table that starts or ends with short.
func (s *Store) resolve(ctx context.Context, table, noun, lister, short string) (string, error) {
	short = strings.ToLower(strings.TrimSpace(short))
	var ids []string
	if short != "" && strings.Trim(short, idAlphabet) == "" {
		db := s.read.WithContext(ctx)
		err := db.Table(table).Where("id BETWEEN ? AND ?", short, short+"~").Limit(2).Pluck("id", &ids).Error
		// No index helps with endings, so they are not searched for what is plainly a start.
		if err == nil && len(short) < idLength && (len(ids) == 0 || len(ids) == 1 && len(short) < idSure) {
			err = db.Table(table).Where("id LIKE ? OR id LIKE ?", "%"+short, short+"%").Limit(2).Pluck("id", &ids).Error
		}
		if err != nil {
			return "", fmt.Errorf("find %s: %w", noun, err)
		}
	}
	switch len(ids) {
	case 0:
		return "", refusal.NotFound(fmt.Sprintf("no %s has the id %q; `remit %s` lists them", noun, short, lister))
	case 1:
		return ids[0], nil
	}
	return "", refusal.Conflict(fmt.Sprintf("%q fits more than one %s, such as %s and %s; give more of the id", short, noun, ids[0], ids[1]))
}
