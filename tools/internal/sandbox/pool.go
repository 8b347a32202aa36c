package sandbox

import (
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/sandbox/internal/supervisor"
)

// Starting a supervisor costs several times as much as a quick command, so one that is done waits a while for another.
const (
	idleTime = 2 * time.Second
	maxIdle  = 64
)

// A supervisorKind says which commands a supervisor may have.
type supervisorKind struct {
	mode  supervisor.Mode
	group string // empty for a supervisor of one command
	// mounts counts the changes to the worker's mounts, of which a supervisor in namespaces has only a copy.
	mounts uint64
}

func (c Command) supervisorKind(mode supervisor.Mode) supervisorKind {
	if c.Resources != (jobctx.Resources{}) { // its cgroup must count nothing of an earlier command's
		return supervisorKind{mode: mode}
	}
	kind := supervisorKind{mode: mode, group: c.Group}
	if mode == supervisor.Namespaces {
		kind.mounts = mountChanges()
	}
	return kind
}

// A supervisorProcess is a running supervisor. It exits once its line is closed and its command has ended.
type supervisorProcess struct {
	kind    supervisorKind
	process *os.Process
	line    *net.UnixConn
	wire    *supervisor.Wire
	expiry  *time.Timer // while it is idle
}

func startSupervisor(kind supervisorKind) (*supervisorProcess, error) {
	program := "/proc/self/exe" // still works after an upgrade replaces the file
	if runtime.GOOS != "linux" {
		var err error
		if program, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	line, theirs, err := socketPair()
	defer func() { _ = theirs.Close() }()
	if err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{
		Path: program, Args: []string{supervisor.Name}, Env: []string{"GOMAXPROCS=1"},
		ExtraFiles: []*os.File{theirs}, SysProcAttr: supervisor.Attr(kind.mode),
	}
	if err := cmd.Start(); err != nil {
		_ = line.Close()
		return nil, err
	}
	return &supervisorProcess{kind: kind, process: cmd.Process, line: line, wire: supervisor.NewWire()}, nil
}

// give sends the descriptors of a command. After an error the supervisor has none, and is dismissed.
func (p *supervisorProcess) give(rights []byte) error {
	_, _, err := p.line.WriteMsgUnix([]byte{0}, rights, nil)
	if err != nil {
		p.dismiss()
	}
	return err
}

// kill also closes the line, so that nothing which the supervisor said before can bring it back into the pool.
func (p *supervisorProcess) kill() {
	_ = p.process.Kill()
	_ = p.line.Close()
}

func (p *supervisorProcess) dismiss() {
	_ = p.line.Close()
	go func() { _, _ = p.process.Wait() }()
}

// A pool holds idle supervisors, the longest idle first.
type pool struct {
	mu   sync.Mutex
	idle []*supervisorProcess
}

var supervisors pool

// assign gives a command's descriptors to an idle supervisor, or else to a new one.
func (pl *pool) assign(kind supervisorKind, rights []byte) (*supervisorProcess, error) {
	for p := pl.take(kind); p != nil; p = pl.take(kind) {
		if p.give(rights) == nil {
			return p, nil
		}
	}
	p, err := startSupervisor(kind)
	if err != nil {
		return nil, err
	}
	if err := p.give(rights); err != nil {
		return nil, err
	}
	return p, nil
}

func (pl *pool) take(kind supervisorKind) *supervisorProcess {
	pl.mu.Lock()
	defer pl.mu.Unlock()
	for i, p := range slices.Backward(pl.idle) {
		if p.kind == kind {
			p.expiry.Stop()
			pl.idle = slices.Delete(pl.idle, i, i+1)
			return p
		}
	}
	return nil
}

// release waits until a supervisor has cleared its command away, and keeps it if it can take another.
func (pl *pool) release(p *supervisorProcess) {
	if p.kind.group == "" || !p.awaitIdle() {
		p.dismiss()
		return
	}
	pl.mu.Lock()
	defer pl.mu.Unlock()
	if len(pl.idle) == maxIdle {
		pl.drop(0)
	}
	pl.idle = append(pl.idle, p)
	p.expiry = time.AfterFunc(idleTime, func() {
		pl.mu.Lock()
		defer pl.mu.Unlock()
		if i := slices.Index(pl.idle, p); i >= 0 {
			pl.drop(i)
		}
	})
}

func (p *supervisorProcess) awaitIdle() bool {
	message := make([]byte, 1)
	_, err := p.line.Read(message)
	return err == nil && supervisor.Message(message[0]) == supervisor.Idle
}

// drop dismisses an idle supervisor. The pool is locked.
func (pl *pool) drop(i int) {
	pl.idle[i].expiry.Stop()
	pl.idle[i].dismiss()
	pl.idle = slices.Delete(pl.idle, i, i+1)
}
