package notice

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/jobctx"
)

const (
	// ReminderGap is the least time between two notices of one trouble.
	ReminderGap = 6 * time.Hour
	// maxNoticed is how many of a routine's streaks get a notice within that time, so that a batch floods nobody.
	maxNoticed = 10
	// maxStreaks is how many a routine remembers.
	maxStreaks = 100

	// A notice names up to maxNamedInputs inputs, with up to maxNamedValue characters of each.
	maxNamedInputs = 10
	maxNamedValue  = 80
)

// A streak is a run of failures of a routine's jobs that have the same inputs. People have been told of it.
type streak struct {
	// Inputs is their digest. It is empty for a streak from before format 4, which any inputs belong to.
	Inputs    string `json:"inputs,omitzero"`
	Count     int    `json:"count"`
	NoticedAt int64  `json:"noticed_at"` // in Unix milliseconds
}

// Streaks are those of one routine, oldest first.
type Streaks []streak

// DecodeStreaks reads what Encode wrote.
func DecodeStreaks(column string) (list Streaks) {
	_ = json.Unmarshal([]byte(column), &list) // an empty column has none
	return list
}

// Encode returns the streaks as they are stored.
func (list Streaks) Encode() string {
	if len(list) == 0 {
		return ""
	}
	text, _ := json.Marshal(list) // strings and numbers always encode
	return string(text)
}

func (list Streaks) index(inputs string) int {
	return slices.IndexFunc(list, func(s streak) bool { return s.Inputs == inputs || s.Inputs == "" })
}

func (list Streaks) noticedLately(now time.Time) (count int) {
	for _, s := range list {
		if now.Sub(time.UnixMilli(s.NoticedAt)) < ReminderGap {
			count++
		}
	}
	return count
}

// end ends the streak of a job that has succeeded, and returns its length, or zero if there was none.
func (list *Streaks) end(job Result) int {
	if len(*list) == 0 {
		return 0
	}
	i := list.index(digest(job.Inputs()))
	if i < 0 {
		return 0
	}
	count := (*list)[i].Count
	*list = slices.Delete(*list, i, i+1)
	return count
}

// extend counts a job that has failed. It returns the length of its streak, and whether a notice is due.
func (list *Streaks) extend(job Result, now time.Time) (count int, due bool) {
	inputs := digest(job.Inputs())
	room := list.noticedLately(now) < maxNoticed
	i := list.index(inputs)
	if i < 0 && room {
		kept := (*list)[max(0, len(*list)+1-maxStreaks):]
		*list = append(kept, streak{inputs, 1, now.UnixMilli()})
	}
	if i < 0 {
		return 1, room
	}
	s := &(*list)[i]
	s.Inputs = inputs
	s.Count++
	due = room && now.Sub(time.UnixMilli(s.NoticedAt)) >= ReminderGap
	if due {
		s.NoticedAt = now.UnixMilli()
	}
	return s.Count, due
}

func digest(inputs jobctx.Vars) string {
	text, _ := json.Marshal(inputs) // strings always encode
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

// describeInputs returns a further line for a notice, or "" for a job with no inputs.
func describeInputs(inputs jobctx.Vars) string {
	if len(inputs) == 0 {
		return ""
	}
	var words []string
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		word := fmt.Sprintf("%.*s=%.*s", maxNamedValue, name, maxNamedValue, inputs[name])
		if len(word) <= len(name)+len(inputs[name]) {
			word += "…"
		}
		words = append(words, plain.Line(word))
	}
	return "\nInputs: " + strings.Join(plain.First(words, maxNamedInputs), ", ")
}
