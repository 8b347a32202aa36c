package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// maxMessage bounds one line from a client. It has room for the largest file that a tool takes.
const maxMessage = 16 << 20

// A stdio stands between the SDK and a client. It answers a broken message itself, where the SDK would
// hang up without a word, and notes how the client left.
type stdio struct {
	*io.PipeReader
	ended chan error

	mu  sync.Mutex
	out io.Writer
}

func newStdio(in io.Reader, out io.Writer, busy func() bool) *stdio {
	reader, writer := io.Pipe()
	s := &stdio{PipeReader: reader, out: out, ended: make(chan error, 1)}
	go func() {
		err := s.forward(in, writer)
		if err == nil && busy() {
			err = ErrAbandoned
		}
		s.ended <- err
	}()
	return s
}

// forward passes on the client's lines that are messages, until its input ends.
func (s *stdio) forward(in io.Reader, to io.Writer) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxMessage)
	for lines.Scan() {
		line := bytes.TrimSpace(lines.Bytes())
		if len(line) == 0 {
			continue
		}
		_, err := jsonrpc.DecodeMessage(line)
		switch {
		case !json.Valid(line):
			err = s.refuse(jsonrpc.CodeParseError, "the line is not JSON; send one JSON-RPC message on each line")
		case err != nil:
			err = s.refuse(jsonrpc.CodeInvalidRequest, fmt.Sprintf("the line is no JSON-RPC 2.0 message: %.300v", err))
		default:
			_, err = fmt.Fprintf(to, "%s\n", line)
		}
		if err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		_ = s.refuse(jsonrpc.CodeParseError, "a message may have at most 16 MiB") // the connection ends either way
		return fmt.Errorf("read a message: %w", err)
	}
	return nil
}

func (s *stdio) refuse(code int64, message string) error {
	fault, _ := json.Marshal(jsonrpc.Error{Code: code, Message: message}) // it is a number and text
	_, err := fmt.Fprintf(s, `{"jsonrpc":"2.0","id":null,"error":%s}`+"\n", fault)
	return err
}

// Write sends one whole message.
func (s *stdio) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.out.Write(p)
}
