package storage

import (
	"sync"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/jobctx"
)

const (
	// maxCachedBytes bounds the journals that a process keeps.
	maxCachedBytes = 64 << 20
	// recordBytes is about what an event or an ask takes, besides its long texts.
	recordBytes = 1 << 10
)

// A knownJournal is a job's journal and asks, as far as they have been read.
type knownJournal struct {
	seq       int64
	events    []execution.Entry
	approvals []jobctx.Approval
	bytes     int
}

func (k *knownJournal) add(seq int64, events []execution.Entry, asks []jobctx.Approval) {
	k.seq = seq
	k.events = append(k.events, events...)
	k.approvals = append(k.approvals, asks...)
	for i := range events {
		e := &events[i]
		k.bytes += recordBytes + len(e.Params) + len(e.Output) + len(e.Data) + len(e.Private)
	}
	for i := range asks {
		k.bytes += recordBytes + len(asks[i].Params) + len(asks[i].Diff)
	}
}

// A journalCache keeps the journals of the jobs that this process has resumed. A journal only grows, so the next
// resumption reads just what is new. Without it, a job that stops n times would be read n times over.
type journalCache struct {
	mu       sync.Mutex
	journals map[string]knownJournal
	bytes    int
}

// take removes a job's journal and returns it. One that is not there is empty.
func (c *journalCache) take(job string) knownJournal {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.remove(job)
}

func (c *journalCache) remove(job string) knownJournal {
	known := c.journals[job]
	delete(c.journals, job)
	c.bytes -= known.bytes
	return known
}

// put keeps a journal, in place of any others that it needs the room of.
func (c *journalCache) put(job string, known knownJournal) {
	if known.bytes > maxCachedBytes {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(job)
	for other := range c.journals {
		if c.bytes+known.bytes <= maxCachedBytes {
			break
		}
		c.remove(other)
	}
	if c.journals == nil {
		c.journals = map[string]knownJournal{}
	}
	c.journals[job] = known
	c.bytes += known.bytes
}
