package queue

import (
	"context"
	"net"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/alicebob/miniredis/v2"
)

// taskIDs is how many task ids go round. miniredis remembers every key that it has
// ever had, so fresh ids would grow its memory without end.
const taskIDs = 2048

// An embedded is a Redis in memory. It has no socket, so no job can reach it.
type embedded struct {
	installation string
	server       *miniredis.Miniredis
	tasks        atomic.Uint64
	users        int              // guarded by shared
	subqueues    map[Subqueue]int // the consumers of each subqueue; guarded by shared
}

// shared lets a scheduler and a worker that were made apart meet in one process.
var shared = struct {
	sync.RWMutex
	servers map[string]*embedded
}{servers: map[string]*embedded{}}

func share(installation string) *embedded {
	shared.Lock()
	defer shared.Unlock()
	e := shared.servers[installation]
	if e == nil {
		e = &embedded{installation: installation, server: miniredis.NewMiniRedis(), subqueues: map[Subqueue]int{}}
		shared.servers[installation] = e
	}
	e.users++
	return e
}

func (e *embedded) release() {
	shared.Lock()
	defer shared.Unlock()
	e.users--
	if e.users == 0 {
		delete(shared.servers, e.installation)
		e.server.Close()
	}
}

func (e *embedded) dial(context.Context, string, string) (net.Conn, error) { return e.server.Dial() }

func (e *embedded) taskID() string { return strconv.FormatUint(e.tasks.Add(1)%taskIDs, 10) }

func (e *embedded) serves(subqueue Subqueue) bool {
	shared.RLock()
	defer shared.RUnlock()
	return e.subqueues[subqueue] > 0
}

// count adds n consumers to each subqueue.
func (e *embedded) count(subqueues []Subqueue, n int) {
	shared.Lock()
	defer shared.Unlock()
	for _, subqueue := range subqueues {
		e.subqueues[subqueue] += n
	}
}
