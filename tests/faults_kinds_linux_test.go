package tests

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/testkit"
)

// A faultDeck deals every kind of fault once before any comes twice.
type faultDeck struct {
	kinds []func()
	rng   *rand.Rand
	left  []int
}

func (d *faultDeck) draw() func() {
	if len(d.left) == 0 {
		d.left = d.rng.Perm(len(d.kinds))
	}
	kind := d.kinds[d.left[0]]
	d.left = d.left[1:]
	return kind
}

func upTo(rng *rand.Rand, most time.Duration) time.Duration {
	return time.Duration(rng.Int64N(int64(most)))
}

// faultKinds returns the faults of the round's setting. Each returns once it has begun, and ends by itself.
func (s *storm) faultKinds(rng *rand.Rand) []func() {
	kill := func(members []*fleetMember) func() {
		return func() { s.fleet.strike(rng, members, syscall.SIGKILL) }
	}
	freeze := func(members []*fleetMember) func() {
		return func() {
			thaw := s.fleet.strike(rng, members, syscall.SIGSTOP)
			span := storage.LeaseTime - 2*time.Second + upTo(rng, 6*time.Second)
			s.harms.Go(func() {
				time.Sleep(span)
				thaw()
			})
		}
	}
	outage := func(busy *sync.Mutex, longest time.Duration, harm func(span time.Duration)) func() {
		return func() {
			span := upTo(rng, longest)
			busy.Lock()
			s.harms.Go(func() {
				defer busy.Unlock()
				harm(span)
			})
		}
	}
	kinds := []func(){
		kill(s.fleet.schedulers), freeze(s.fleet.schedulers),
		kill(s.fleet.workers), freeze(s.fleet.workers),
		outage(&s.dbBusy, 2*time.Second, s.fillDisk),
	}
	if s.redis != nil {
		kinds = append(kinds,
			s.cutConnections,
			outage(&s.redisBusy, time.Second, func(time.Duration) { s.wipeRedis() }),
			outage(&s.redisBusy, time.Second, func(span time.Duration) { s.restart(s.redis, span) }))
	}
	if s.postgres != nil {
		kinds = append(kinds,
			outage(&s.dbBusy, time.Second, func(span time.Duration) { s.restart(&s.postgres.Server, span) }))
	}
	return kinds
}

func (s *storm) cutConnections() {
	for _, w := range s.wires {
		w.cut()
	}
}

func (s *storm) wipeRedis() {
	// Its client gives up after a few seconds, which a busy machine can exceed.
	testkit.Await(s.t, "Redis to be wiped", func() bool { return s.redis.Wipe() == nil })
}

func (s *storm) restart(server *testkit.Server, down time.Duration) {
	server.Stop()
	time.Sleep(down)
	// PostgreSQL does not start while a process of the old server is left.
	testkit.Await(s.t, "a server to start again", func() bool {
		err := server.Start()
		if err != nil {
			s.t.Log(err)
		}
		return err == nil
	})
}

func (s *storm) fillDisk(span time.Duration) {
	free := s.disk.fill()
	// A batch makes the database need room. It may have to wait for the room, so the fault does not wait for it.
	s.harms.Go(func() { s.submit(dice(uint64(span)), "light", min(100, *faultJobs/10)) })
	time.Sleep(200*time.Millisecond + span)
	free()
	if s.postgres != nil {
		s.restart(&s.postgres.Server, 0) // it stops when its log cannot be written
	}
}

// A ramDisk is a tmpfs. It takes only the memory that its files need, and is filled by shrinking it to them.
type ramDisk struct {
	t   *testing.T
	dir string
}

const ramDiskSize = "size=25%"

func mountRAMDisk(t *testing.T, dir string) ramDisk {
	err := errors.Join(
		syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""),
		syscall.Mount("tmpfs", dir, "tmpfs", 0, ramDiskSize+",mode=1777"))
	if err != nil && os.Getuid() != 0 {
		t.Skipf("support for mount namespaces is not installed: %v", err)
	}
	must(t, err)
	return ramDisk{t, dir}
}

func (d ramDisk) used() uint64 {
	var stat syscall.Statfs_t
	must(d.t, syscall.Statfs(d.dir, &stat))
	return (stat.Blocks - stat.Bfree) * uint64(stat.Bsize)
}

func (d ramDisk) resize(size string) error {
	return syscall.Mount("", d.dir, "", syscall.MS_REMOUNT, size)
}

func (d ramDisk) fill() (free func()) {
	filler, err := os.Create(filepath.Join(d.dir, "filler"))
	must(d.t, err)
	testkit.Await(d.t, "the disk to shrink", func() bool { // it is refused if the files have just outgrown the size
		return d.resize(fmt.Sprint("size=", d.used()+1<<20)) == nil
	})
	for block := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		d.t.Errorf("the disk did not fill: %v", err)
	}
	return func() { must(d.t, errors.Join(d.resize(ramDiskSize), filler.Close(), os.Remove(filler.Name()))) }
}

// A wire forwards connections to one of the suite's own servers, and can cut them all.
type wire struct {
	net.Listener
	conns sync.Map
}

func newWire(t *testing.T, to string) *wire {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	w := &wire{Listener: l}
	t.Cleanup(func() { _ = l.Close() })
	pump := func(from, to net.Conn) {
		w.conns.Store(from, true)
		_, _ = io.Copy(to, from)
		_, _ = from.Close(), to.Close()
		w.conns.Delete(from)
	}
	go func() {
		for near, err := l.Accept(); err == nil; near, err = l.Accept() {
			far, err := net.Dial("tcp", to)
			if err != nil {
				_ = near.Close()
				continue
			}
			go pump(near, far)
			go pump(far, near)
		}
	}()
	return w
}

func (w *wire) cut() {
	for conn := range w.conns.Range {
		_ = conn.(net.Conn).Close()
	}
}
