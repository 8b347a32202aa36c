package storage

import (
	"context"
	"slices"
	"strings"

	"gorm.io/gorm"

	"github.com/remit-run/remit/internal/resource"
)

// matching narrows a query to the rows whose routine one of some patterns matches. No pattern means all rows.
// A pattern has only the characters of a name, and * for any text.
func (s *Store) matching(query *gorm.DB, patterns []string) *gorm.DB {
	if len(patterns) == 0 {
		return query
	}
	condition := "routine GLOB ?" // SQLite's LIKE would ignore case
	spell := strings.NewReplacer()
	if s.dialect.postgres {
		condition, spell = "routine LIKE ?", strings.NewReplacer("*", "%", "_", `\_`)
	}
	args := make([]any, len(patterns))
	for i, pattern := range patterns {
		args[i] = spell.Replace(pattern)
	}
	return query.Where("("+strings.Join(slices.Repeat([]string{condition}, len(patterns)), " OR ")+")", args...)
}

// GrantWithin returns the grant whose id is, starts with or ends with id, among those of the matching routines.
func (s *Store) GrantWithin(ctx context.Context, id string, patterns []string) (resource.Grant, error) {
	full, err := s.resolve(ctx, grantListing, id, patterns)
	if err != nil {
		return resource.Grant{}, err
	}
	found, err := bodies[resource.Grant](s.reader(ctx).Where("id = ?", full), "grants")
	if len(found) == 0 {
		return resource.Grant{ID: full}, err // it has just been removed, as whoever uses it will find
	}
	return found[0], nil
}

// RoutinesWithJobs returns the names that stored jobs have run under, among those that some patterns match.
func (s *Store) RoutinesWithJobs(ctx context.Context, patterns []string) ([]string, error) {
	return scan[[]string](s.matching(s.reader(ctx).Table("jobs"), patterns).Distinct("routine").Order("routine"))
}
