package pages

import (
	"net/http"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

// readJournal passes on a job's events from a place on, with its output, and moves the place past them.
func (s *Pages) readJournal(v *visit, id jobctx.JobID, place *journalPlace, see func(jobctx.Event)) error {
	place.Output = true
	for !place.ended {
		page, err := s.service.Events(v.ctx, v.Caller, id, place.Cursor, false)
		if err != nil || len(page.Events) == 0 {
			return err
		}
		for _, e := range page.Events {
			see(e)
		}
		place.events += len(page.Events)
		if place.ended = page.Next == nil; !place.ended {
			place.Cursor = *page.Next
		}
	}
	return nil
}

// A journalPlace says how much of a journal has been read. The zero value is its start.
type journalPlace struct {
	resource.Cursor
	events int
	ended  bool
}

const (
	// keptTrees is how many jobs' trees stay in memory, and longJournal the number of events that makes one worth it.
	keptTrees   = 16
	longJournal = 200
)

// slowJournal is the number of events from which reading a journal would keep a reader from the rest of its page.
const slowJournal = 2000

// defersCalls reports whether a job's page comes first without its calls. A link to some of them always gets them.
func (s *Pages) defersCalls(v *visit, job resource.JobStatus) bool {
	plainLook := v.r.Method == http.MethodGet && v.r.URL.RawQuery == "" && v.r.Header.Get("Remit-Refresh") == ""
	return plainLook && job.Events >= slowJournal && !s.trees.Contains(job.ID)
}

// story returns what a job's journal says, for a visitor who has been found to see that job.
func (s *Pages) story(v *visit, job jobctx.Job, children []jobctx.Job) (story, error) {
	items, err := readItemChoice(v)
	if err != nil {
		return story{}, err
	}
	t, kept := s.trees.Peek(job.ID)
	if !kept {
		t = newTree(job)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	err = s.readJournal(v, job.ID, &t.place, t.add)
	if t.place.events >= longJournal { // even after a timeout, so that the next look gets further
		s.trees.Add(job.ID, t)
	}
	return storyBuilder{t, job, children, items}.story(), err
}
