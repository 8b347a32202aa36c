package pages

import (
	"regexp"
	"strings"
	"time"

	"github.com/remit-run/remit/jobctx"
)

// A phrase is a part of a message. It may name a job, which a page links to, or a time,
// which it shows in the reader's zone.
type phrase struct {
	Text string
	Job  jobctx.JobID
	Time time.Time
}

var jobOrTime = regexp.MustCompile(`\bjob [0-9a-z]{20}\b|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d)`)

// phrases splits a message. Their texts add up to the whole of it.
func phrases(message string) (list []phrase) {
	done := 0
	for _, match := range jobOrTime.FindAllStringIndex(message, -1) {
		found := phrase{Text: message[match[0]:match[1]]}
		if id, ok := strings.CutPrefix(found.Text, "job "); ok {
			found.Job = jobctx.JobID(id)
		} else {
			found.Time, _ = time.Parse(time.RFC3339, found.Text) // what is no time stays text
		}
		list, done = append(list, phrase{Text: message[done:match[0]]}, found), match[1]
	}
	return append(list, phrase{Text: message[done:]})
}
