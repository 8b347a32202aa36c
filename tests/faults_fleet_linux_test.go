package tests

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/testkit"
)

// A fleet is the processes that a storm harms.
type fleet struct {
	site                *site
	token               string
	schedulers, workers []*fleetMember

	mu    sync.Mutex // also guards the members
	calls int
}

// A fleetMember is one service, and the process that last ran it.
type fleetMember struct {
	args    []string
	process *process
	harmed  bool           // it has been killed, or is frozen
	api     *client.Client // a scheduler's, once it listens
}

func newFleet(s *site, setting faultSetting) *fleet {
	f := &fleet{site: s, token: query[resource.Token](s, "token", "create", "storm", "--scope", "admin")[0].Token}
	member := func(name string, args ...string) *fleetMember {
		return &fleetMember{args: append(args,
			"--name", name, "--data", s.dataDir()+"-"+name, "--policy", "policy.yaml", "--queues", "default,flows")}
	}
	slots := "0"
	if setting == onEmbedded { // a server sends jobs through its own Redis only if it can run them
		slots = "16"
	}
	for i := range 2 {
		scheduler := member(fmt.Sprint("s", i), "serve", "--slots", slots, "--listen", "127.0.0.1:0")
		f.schedulers = append(f.schedulers, scheduler)
	}
	for i := range 3 {
		f.workers = append(f.workers, member(fmt.Sprint("w", i), "worker", "--slots", fmt.Sprint(*faultSlots)))
	}
	return f
}

// revive starts whatever has died, as a service manager would.
func (f *fleet) revive() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, m := range slices.Concat(f.schedulers, f.workers) {
		if m.process == nil || !m.process.running() {
			cmd := f.site.command(binary, m.args...)
			cmd.WaitDelay = 100 * time.Millisecond // its commands may outlive it, with its log open
			m.process, m.harmed, m.api = f.site.launch(cmd), false, nil
		}
	}
}

// api returns a client of each scheduler in turn, leaving out those that are known not to answer. It waits for one.
func (f *fleet) api() (api *client.Client) {
	testkit.Await(f.site.t, "a scheduler to listen", func() bool {
		api = f.nextAPI()
		return api != nil
	})
	return api
}

func (f *fleet) nextAPI() *client.Client {
	f.mu.Lock()
	defer f.mu.Unlock()
	for range f.schedulers {
		f.calls++
		m := f.schedulers[f.calls%len(f.schedulers)]
		if m.harmed || m.process == nil || !m.process.running() {
			continue
		}
		if m.api == nil {
			found := listening.FindStringSubmatch(m.process.stderr.String())
			if found == nil {
				continue
			}
			var err error
			m.api, err = client.New("http://"+found[1], f.token)
			must(f.site.t, err)
		}
		return m.api
	}
	return nil
}

// strike signals one of some members, an unharmed one if it can, and returns what lets it go on.
func (f *fleet) strike(rng *rand.Rand, members []*fleetMember, signal syscall.Signal) (thaw func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	order := rng.Perm(len(members))
	first := slices.IndexFunc(order, func(i int) bool { return !members[i].harmed })
	m := members[order[max(first, 0)]]
	struck := m.process
	struck.signal(signal)
	m.harmed = true
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		struck.signal(syscall.SIGCONT)
		if m.process == struck {
			m.harmed = false
		}
	}
}
