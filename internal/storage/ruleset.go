package storage

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"github.com/remit-run/remit/internal/fspath"
	"github.com/remit-run/remit/jobctx"
)

// A ruleset is the bulk of a job_start. Most jobs start alike, so it is stored
// once, with paths inside the workspace written from ".".
type ruleset struct {
	Tools       []jobctx.ToolName        `json:"tools"`
	Permissions []jobctx.Permission      `json:"permissions"`
	Scopes      map[string]jobctx.Scopes `json:"scopes"`

	digest string
	body   []byte
}

// mapPaths returns scopes with each path changed.
func mapPaths(scopes map[string]jobctx.Scopes, change func(string) string) map[string]jobctx.Scopes {
	out := make(map[string]jobctx.Scopes, len(scopes))
	for key, s := range scopes {
		s.Read, s.Write = slices.Clone(s.Read), slices.Clone(s.Write)
		for _, paths := range [][]string{s.Read, s.Write} {
			for i := range paths {
				paths[i] = change(paths[i])
			}
		}
		out[key] = s
	}
	return out
}

// extract takes the ruleset out of a job_start.
func (s *Store) extract(e *jobctx.Event) (_ *ruleset, err error) {
	r := &ruleset{Tools: e.Tools, Permissions: e.Permissions, Scopes: e.Scopes}
	e.Tools, e.Permissions, e.Scopes = nil, nil, nil
	relative := func(path string) string {
		if e.Workspace != "/" && fspath.Within(e.Workspace, path) {
			return "." + path[len(e.Workspace):]
		}
		return path
	}
	samePath := func(stored, path string) bool { return stored == relative(path) }
	sameScopes := func(a, b jobctx.Scopes) bool {
		return slices.EqualFunc(a.Read, b.Read, samePath) && slices.EqualFunc(a.Write, b.Write, samePath) &&
			slices.Equal(a.Network, b.Network) && slices.Equal(a.Secrets, b.Secrets) &&
			slices.Equal(a.Sockets, b.Sockets) && a.Exec == b.Exec && a.Resources == b.Resources
	}
	last := s.lastRuleset.Load()
	if last != nil && slices.Equal(last.Tools, r.Tools) && slices.Equal(last.Permissions, r.Permissions) &&
		maps.EqualFunc(last.Scopes, r.Scopes, sameScopes) {
		return last, nil
	}
	r.Scopes = mapPaths(r.Scopes, relative)
	if r.body, err = json.Marshal(r); err != nil {
		return nil, err
	}
	r.digest = fmt.Sprintf("%.16x", sha256.Sum256(r.body))
	s.lastRuleset.Store(r)
	return r, nil
}

// expand puts a stored job_start's ruleset back.
func (r *record) expand(db *gorm.DB) error {
	var row bodyRow
	var set ruleset
	err := db.Table("rulesets").Where("digest = ?", r.Ruleset).Take(&row).Error
	if errors.Is(err, gorm.ErrRecordNotFound) {
		return nil // where clocks differ, it may be pruned a little before its last job
	}
	if err == nil {
		err = json.Unmarshal(row.Body, &set)
	}
	if err != nil {
		return fmt.Errorf("read ruleset %s: %w", r.Ruleset, err)
	}
	r.Tools, r.Permissions, r.Scopes = set.Tools, set.Permissions, mapPaths(set.Scopes, func(path string) string {
		if strings.HasPrefix(path, ".") {
			return filepath.Join(r.Workspace, path)
		}
		return path
	})
	return nil
}

// rulesetRenewal is how long a process uses a ruleset before it says again that it does, so that it is not pruned.
const rulesetRenewal = 3 * time.Second

func (t tx) saveRuleset(r *ruleset, usedUntil time.Time) error {
	const upsert = `
		INSERT INTO rulesets VALUES (?, ?, ?)
		ON CONFLICT (digest) DO UPDATE SET used_until = excluded.used_until
		WHERE rulesets.used_until < excluded.used_until`
	return t.sql(upsert, r.digest, r.body, int64(at(usedUntil))).exec()
}

// pruneRulesets deletes the rulesets that were last used before the oldest stored job was made.
func (t tx) pruneRulesets(before time.Time) error {
	const prune = `
		DELETE FROM rulesets
		WHERE used_until < ? AND used_until < COALESCE((SELECT created_at FROM jobs ORDER BY id LIMIT 1), ?)`
	return t.Exec(prune, at(before), at(before)).Error
}
