package mcp

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// lastWords is how much of a program's standard error is kept.
const lastWords = 1 << 10

// A tail keeps the end of what is written to a named pipe.
type tail struct {
	pipe, held *os.File
	text       chan string
}

func newTail() (*tail, error) {
	dir, err := os.MkdirTemp("", "remit-mcp-")
	if err != nil {
		return nil, err
	}
	t, path := &tail{text: make(chan string, 1)}, filepath.Join(dir, "stderr")
	if err = syscall.Mkfifo(path, 0o600); err == nil {
		t.pipe, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	}
	if err == nil {
		// While a writer is held, reading waits for the program instead of ending.
		t.held, err = os.OpenFile(path, os.O_WRONLY, 0)
	}
	if err == nil && t.pipe.SetDeadline(time.Time{}) != nil {
		err = syscall.SetNonblock(int(t.pipe.Fd()), false) // macOS cannot poll a named pipe
	}
	if err != nil {
		_, _, _ = t.pipe.Close(), t.held.Close(), os.RemoveAll(dir) // err is the one to report
		return nil, err
	}
	go func() {
		var kept []byte
		piece := make([]byte, 4<<10)
		for {
			n, err := t.pipe.Read(piece)
			kept = append(kept, piece[:n]...)
			kept = kept[max(0, len(kept)-lastWords):]
			if err != nil {
				t.text <- strings.TrimSpace(strings.ToValidUTF8(string(kept), ""))
				return
			}
		}
	}()
	return t, nil
}

// unlink removes the pipe's name, which the program needs only to start.
func (t *tail) unlink() { _ = os.RemoveAll(filepath.Dir(t.pipe.Name())) } // at worst an empty pipe stays behind

// close returns what was kept. The program must have ended.
func (t *tail) close() string {
	t.unlink()
	_ = t.held.Close() // nothing was written through it
	defer func() { _ = t.pipe.Close() }()
	select {
	case text := <-t.text:
		return text
	case <-time.After(exitGrace):
		return ""
	}
}
