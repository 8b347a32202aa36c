package storage

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"gorm.io/gorm"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// No index finds a text or a reason, so one request looks at a window of jobs. The first is small, to answer at once.
const (
	firstWindow = 500
	laterWindow = 50_000
)

// minShortID is the least of an id that a search takes for one.
const minShortID = 6

// SearchJobs returns the next jobs that fit a search, among those of the routines that some patterns match.
func (s *Store) SearchJobs(
	ctx context.Context, q resource.JobSearch, patterns []string,
) (found resource.FoundJobs, err error) {
	q.Limit, q.Text = cmp.Or(q.Limit, 50), storable(strings.TrimSpace(q.Text))
	db := s.reader(ctx)
	query := s.candidatesFor(ctx, q, patterns)

	var edge jobRow // the last job of the window, if the window does not hold all
	if q.Text != "" || q.Reason != "" || !q.Since.IsZero() {
		window := firstWindow
		if q.Before != "" {
			window = laterWindow
		}
		last := query.Select("id").Offset(window - 1).Limit(1)
		if err := db.Select("id", "created_at").Where("id = (?)", last).Find(&edge).Error; err != nil {
			return found, wrap("search jobs", err)
		}
	}
	named, err := s.jobNamedBy(ctx, q.Text, patterns)
	if err != nil {
		return found, err
	}
	if named != "" {
		query, edge = query.Where("id = ?", named), jobRow{}
	} else if q.Text != "" {
		query = s.mentioning(query, q.Text)
	}
	if q.Reason != "" {
		query = query.Where("reason = ?", storable(string(q.Reason)))
	}
	if !q.Since.IsZero() {
		query = query.Where("(ended_at = 0 OR ended_at >= ?)", at(q.Since))
	}
	if edge.ID != "" {
		query = query.Where("id >= ?", edge.ID)
	}
	var rows []jobRow
	err = db.Where("id IN (?)", query.Select("id").Limit(q.Limit+1)).Order("id DESC").Find(&rows).Error
	if err != nil {
		return found, wrap("search jobs", err)
	}
	if len(rows) > q.Limit {
		rows, edge = rows[:q.Limit], rows[q.Limit-1]
	}
	for i := range rows {
		if job := rows[i].job(); named != "" || mentions(job, q.Text) {
			found.Jobs = append(found.Jobs, job)
		}
	}
	found.Next, found.Reached = jobctx.JobID(edge.ID), edge.CreatedAt.time()
	return found, nil
}

// candidatesFor selects, newest first, by those parts of a search that an index serves.
func (s *Store) candidatesFor(ctx context.Context, q resource.JobSearch, patterns []string) *gorm.DB {
	query := s.filtered(ctx, q.JobFilter, patterns)
	if q.State != "" && q.State != jobctx.Succeeded && q.State.Ended() {
		// This is true of every such job, and with it jobs_state has them in the order of their ids.
		query = query.Where(isDispatched + " AND lane = ''")
	}
	if !q.Until.IsZero() {
		query = query.Where("id < ? AND created_at < ?", firstIDAt(q.Until.Add(idSkew)), at(q.Until))
	}
	return query.Session(&gorm.Session{})
}

// idSkew is more than the time between the making of a job's id and the storing of that job.
const idSkew = time.Minute

// firstIDAt returns a text that sorts before the ids made from a time on, and after earlier ones.
func firstIDAt(t time.Time) string {
	const lastTime = 1<<(5*idOrdered-idCountBit) - 1 // five bits to a character
	var id [idOrdered]byte
	spell(id[:], uint64(min(max(t.UnixMilli(), 0), lastTime))<<idCountBit)
	return string(id[:])
}

// jobNamedBy returns the id that a text is the start or the end of, or "" if there is not exactly one.
func (s *Store) jobNamedBy(ctx context.Context, text string, patterns []string) (string, error) {
	if len(text) < minShortID {
		return "", nil
	}
	id, err := s.resolve(ctx, jobListing, text, patterns)
	if refusal.Is(err) {
		return "", nil
	}
	return id, err
}

// mentioning narrows a query to the jobs of which mentions may be true, without decoding their envelopes.
func (s *Store) mentioning(query *gorm.DB, text string) *gorm.DB {
	// An envelope's inputs come before its routine. They are JSON, which has no = between a name and its value.
	inputs := `substr(CAST(envelope AS TEXT), 1, instr(envelope, CAST('},"routine":' AS BLOB)))`
	if s.dialect.postgres {
		inputs = `convert_from(substr(envelope, 1, position('},"routine":' IN envelope)), 'UTF8')`
	}
	part := slices.MaxFunc(strings.Split(text, "="), func(a, b string) int { return len(a) - len(b) })
	quoted, _ := json.Marshal(part) // text always encodes
	return query.Where("("+holdsText("routine")+" OR "+holdsText("id")+" OR "+holdsText(inputs)+")",
		anywhere(text), anywhere(text), anywhere(string(quoted[1:len(quoted)-1])))
}

// holdsText is a condition on an expression, whose parameter comes from anywhere.
func holdsText(expression string) string {
	return "lower(" + expression + `) LIKE lower(?) ESCAPE '!'`
}

var likeEscapes = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_")

func anywhere(text string) string { return "%" + likeEscapes.Replace(text) + "%" }

func mentions(job jobctx.Job, text string) bool {
	text = strings.ToLower(text)
	for name, value := range job.Plan.Inputs {
		if strings.Contains(strings.ToLower(name+"="+value), text) {
			return true
		}
	}
	id := string(job.ID)
	return strings.Contains(strings.ToLower(job.Routine), text) ||
		len(text) >= minShortID && (strings.HasPrefix(id, text) || strings.HasSuffix(id, text))
}

// SearchRoutines returns the routines that fit a search, by name, with credentials masked.
func (s *Store) SearchRoutines(
	ctx context.Context, f resource.RoutineSearch, patterns []string,
) ([]resource.Routine, error) {
	all := s.reader(ctx).Table("(SELECT name AS routine FROM routines) AS names")
	query := s.matching(all, patterns).Where("routine > ?", storable(f.After)).Order("routine").Limit(f.Limit)
	if f.Text != "" {
		query = query.Where(holdsText("routine"), anywhere(storable(f.Text)))
	}
	return s.routinesNamed(ctx, query, "routine")
}

// RoutinesNaming returns some of the routines whose `after` or `run` may name one, with credentials masked.
func (s *Store) RoutinesNaming(ctx context.Context, name string, limit int) ([]resource.Routine, error) {
	holds := "instr(spec, ?) > 0"
	if s.dialect.postgres {
		holds = "position(? IN spec) > 0"
	}
	quoted, _ := json.Marshal(name) // text always encodes
	query := s.reader(ctx).Table("routines").Order("name").Limit(limit).
		Where("after_name = ? OR "+holds, storable(name), blob(append([]byte(`"routine":`), quoted...)))
	return s.routinesNamed(ctx, query, "name")
}

func (s *Store) routinesNamed(ctx context.Context, query *gorm.DB, column string) ([]resource.Routine, error) {
	var names []string
	if err := query.Pluck(column, &names).Error; err != nil || len(names) == 0 {
		return nil, wrap("search routines", err)
	}
	return s.Routines(ctx, names...)
}
