package storage_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/jobctx"
)

var (
	modelSeed      = flag.Uint64("model.seed", 1, "which moves the clients make")
	modelHistories = flag.Int("model.histories", 8, "how many histories are checked at least")
)

// Whatever concurrent clients were answered must be what the model answers in some order that keeps to real time.
func TestHistoriesFitTheModel(t *testing.T) {
	both(t, func(r *rig) {
		a := newArena(r)
		// Which moves meet is up to the machine, so it goes on until these all have.
		unseen := map[string]bool{}
		for _, v := range []verb{doClaim, doWrite, doAsk, doEnd, doApprove, doDeny, doCancel} {
			unseen[fmt.Sprint(v, " refused=true")], unseen[fmt.Sprint(v, " refused=false")] = true, true
		}
		histories, moves := 0, 0
		for ; histories < *modelHistories || len(unseen) > 0; histories++ {
			if histories > *modelHistories+300 {
				r.t.Fatalf("no history had %v", slices.Sorted(maps.Keys(unseen)))
			}
			h := a.play(uint64(histories))
			if h.err != nil { // such as a timeout, after which nobody knows what happened
				r.t.Logf("history %d is left out: %v", histories, h.err)
				continue
			}
			for _, operations := range h.operations {
				if !porcupine.CheckOperations(protocol, operations) {
					r.t.Fatalf("in history %d, no order of these moves fits the model:\n%s",
						histories, describe(operations))
				}
				for _, op := range operations {
					delete(unseen, fmt.Sprint(op.Input.(move).verb, " refused=", op.Output.(effect).refused))
				}
				moves += len(operations)
			}
		}
		r.t.Logf("%d histories with %d moves", histories, moves)
	})
}

func describe(operations []porcupine.Operation) string {
	var text strings.Builder
	for _, op := range operations {
		fmt.Fprintf(&text, "%4d to %4d: %+v: %+v\n", op.Call, op.Return, op.Input, op.Output)
	}
	return text.String()
}

// An arena is one database as several processes have it open.
type arena struct {
	*rig
	stores        []*storage.Store
	tomorrow      *storage.Store // by whose clock every ask has expired
	frail, steady resource.Worker
}

func newArena(r *rig) *arena {
	later := r.opts
	later.Clock = func() time.Time { return time.Now().Add(24 * time.Hour) }
	a := &arena{rig: r, stores: []*storage.Store{r.Store, r.open(r.opts)}, tomorrow: r.open(later)}
	a.frail, a.steady = r.join(r.Store, "frail"), r.worker
	r.must(a.setAlive(a.steady, true))
	return a
}

// setAlive moves a heartbeat far ahead or far back, so that no lease depends on the machine's speed.
func (a *arena) setAlive(w resource.Worker, alive bool) error {
	var heartbeat int64
	if alive {
		heartbeat = math.MaxInt64 / 2
	}
	return a.Exec("UPDATE workers SET heartbeat = ? WHERE id = ?", heartbeat, w.ID)
}

// A history is the moves that were made on a few jobs, with when each began and ended.
type history struct {
	*arena
	jobs      []jobctx.JobID
	envelopes map[jobctx.JobID][]byte
	clock     atomic.Int64

	mu         sync.Mutex
	operations map[jobctx.JobID][]porcupine.Operation
	err        error
}

func (a *arena) play(number uint64) *history {
	const jobs, clients, turns = 3, 4, 60
	h := &history{arena: a, envelopes: map[jobctx.JobID][]byte{}, operations: map[jobctx.JobID][]porcupine.Operation{}}
	a.must(a.setAlive(a.frail, true))
	for range jobs {
		h.jobs = append(h.jobs, a.submit(draft()).Job.ID)
	}
	for _, envelope := range a.due() {
		for _, id := range h.jobs {
			if bytes.Contains(envelope, []byte(id)) {
				h.envelopes[id] = envelope
			}
		}
	}
	var playing sync.WaitGroup
	for i := range uint64(clients) {
		p := &player{history: h, store: a.stores[i%2], rng: rand.New(rand.NewPCG(*modelSeed, number*clients+i))}
		playing.Go(func() {
			for range turns {
				p.takeTurn()
			}
		})
	}
	playing.Wait()
	for _, id := range h.jobs {
		h.look(a.Store, id)
		h.record(move{verb: doAudit}, func() (e effect, _ error) {
			events, err := a.Journal(a.ctx, id)
			for _, event := range events {
				e.calls += callOf(event)
			}
			return e, err
		}, id)
		_ = a.Cancel(a.ctx, id) // unless it has ended
	}
	return h
}

func callOf(e jobctx.Event) string {
	if e.Type != jobctx.CallEnd {
		return ""
	}
	return string(e.Call) + " "
}

// record makes a move, and adds it to the history of each job that it concerns.
func (h *history) record(m move, do func() (effect, error), jobs ...jobctx.JobID) {
	begun := h.clock.Add(1)
	e, err := do()
	ended := h.clock.Add(1)
	if errors.Is(err, refusal.ErrConflict) {
		e, err = effect{refused: true}, nil
	}
	operation := porcupine.Operation{Input: m, Call: begun, Output: e, Return: ended}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.err = errors.Join(h.err, err)
	for _, id := range jobs {
		h.operations[id] = append(h.operations[id], operation)
	}
}

// attempt records a move that is only accepted or refused.
func (h *history) attempt(m move, do func() error, jobs ...jobctx.JobID) {
	h.record(m, func() (effect, error) { return effect{}, do() }, jobs...)
}

func (h *history) look(store *storage.Store, id jobctx.JobID) {
	h.record(move{verb: doLook}, func() (effect, error) {
		job, err := store.Job(h.ctx, id)
		return effect{state: job.State}, err
	}, id)
}

// A player makes random moves. It keeps its leases and the asks that it has seen,
// and uses them long after they are over.
type player struct {
	*history
	store  *storage.Store
	rng    *rand.Rand
	leases []*storage.Lease
	asks   []jobctx.Approval
}

// odds make the moves that end a job rare, so that most jobs change hands several times first.
var odds = map[verb]int{
	doClaim: 50, doForge: 4, doWrite: 30, doAsk: 16, doRequeue: 6, doRelease: 6, doEnd: 2,
	doSilence: 6, doRenew: 4, doDispatch: 30, doExpireLeases: 12, doExpireAsks: 1,
	doApprove: 24, doDeny: 3, doCancel: 1, doLook: 8,
}

func (p *player) drawVerb() verb {
	var deck []verb
	for _, v := range slices.Sorted(maps.Keys(odds)) {
		deck = append(deck, slices.Repeat([]verb{v}, odds[v])...)
	}
	return deck[p.rng.IntN(len(deck))]
}

// recent picks one of the last few.
func recent[T any](rng *rand.Rand, list []T) T {
	return list[max(0, len(list)-1-rng.IntN(6)/3-rng.IntN(6)/5)]
}

func (p *player) takeTurn() {
	m, job := move{verb: p.drawVerb()}, p.jobs[p.rng.IntN(len(p.jobs))]
	switch m.verb {
	case doClaim, doForge:
		p.claimJob(m, job)
	case doSilence, doRenew:
		p.attempt(m, func() error { return p.setAlive(p.frail, m.verb == doRenew) }, p.jobs...)
	case doDispatch:
		p.attempt(m, p.dispatch, p.jobs...)
	case doExpireLeases:
		p.attempt(m, func() error { return p.store.ExpireLeases(p.ctx) }, p.jobs...)
	case doExpireAsks:
		p.attempt(m, func() error { return p.tomorrow.ExpireAsks(p.ctx) }, p.jobs...)
	case doApprove, doDeny:
		p.answer(m)
	case doCancel:
		p.attempt(m, func() error { return p.store.Cancel(p.ctx, job) }, job)
	case doLook:
		p.look(p.store, job)
	default:
		if len(p.leases) > 0 {
			p.use(m, recent(p.rng, p.leases))
		}
	}
}

func (p *player) dispatch() error {
	backlog, err := p.store.Backlog(p.ctx)
	for _, subqueue := range backlog.Pending {
		_, failure := p.store.Promote(p.ctx, subqueue, 100)
		err = errors.Join(err, failure)
	}
	return err
}

func (p *player) claimJob(m move, job jobctx.JobID) {
	worker, envelope := &p.steady, p.envelopes[job]
	if m.frail = p.rng.IntN(2) == 0; m.frail {
		worker = &p.frail
	}
	if m.verb == doForge {
		envelope = bytes.Replace(envelope, []byte(`"shell"`), []byte(`"http"`), 1)
	}
	var won []*storage.Lease
	p.record(m, func() (_ effect, err error) {
		if won, _, err = p.store.Claim(p.ctx, worker, [][]byte{envelope}); len(won) == 0 {
			return effect{refused: true}, err
		}
		return effect{fence: won[0].Fence()}, err
	}, job)
	for _, lease := range won {
		p.leases = append(p.leases, lease)
		p.record(move{verb: doOpen, fence: lease.Fence()}, func() (e effect, _ error) {
			claimed, err := lease.Open(p.ctx)
			for _, entry := range claimed.Events {
				e.calls += callOf(entry.Event)
			}
			for _, ask := range claimed.Approvals {
				if ask.State == jobctx.Approved {
					e.approved += string(ask.Call) + " "
				}
			}
			return e, err
		}, job)
	}
}

// use makes a move under a lease. An ask's call is the lease's fence, by which an answer names it.
func (p *player) use(m move, lease *storage.Lease) {
	m.fence = lease.Fence()
	if m.verb == doWrite {
		m.call = fmt.Sprint(p.clock.Add(1))
	}
	p.record(m, func() (effect, error) {
		switch m.verb {
		case doWrite:
			lease.Record(jobctx.Event{Type: jobctx.CallEnd, Call: jobctx.Position(m.call), OK: true}, nil)
			stop, err := lease.Flush(p.ctx)
			return effect{stop: stop != ""}, err
		case doAsk:
			call := jobctx.Position(fmt.Sprint(m.fence))
			ask := &jobctx.Approval{Call: call, Tool: "shell", ExpiresAt: p.Now().Add(time.Hour)}
			return effect{}, lease.Suspend(p.ctx, storage.Checkpoint{}, &execution.Suspend{Ask: ask})
		case doRequeue:
			shutdown := &execution.Suspend{Reason: jobctx.ReasonShutdown}
			return effect{}, lease.Suspend(p.ctx, storage.Checkpoint{}, shutdown)
		case doRelease:
			return effect{}, p.store.ReleaseLease(p.ctx, storage.LeasedJob{ID: lease.ID(), Fence: m.fence})
		default:
			return effect{}, lease.End(p.ctx, jobctx.Succeeded, "", "")
		}
	}, lease.ID())
}

func (p *player) answer(m move) {
	pending, _ := p.store.Approvals(p.ctx) // without them it answers an old one
	if p.asks = append(p.asks, pending...); len(p.asks) == 0 {
		return
	}
	ask := recent(p.rng, p.asks)
	m.fence, _ = strconv.ParseInt(string(ask.Call), 10, 64)
	if !slices.Contains(p.jobs, ask.Job) {
		return
	}
	p.attempt(m, func() error {
		_, err := p.store.Decide(p.ctx, ask.ID, jobctx.Answer{Approve: m.verb == doApprove, By: "tester"})
		return err
	}, ask.Job)
}
