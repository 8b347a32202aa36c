package wire

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"

	"github.com/remit-run/remit/tools/agent"
)

// maxLine bounds a line of a stream. One line may hold a whole reply.
const maxLine = 2 * maxBody

// Events reads a stream of server-sent events. Their names are passed over, since the data repeats them.
type Events struct {
	// Data is that of the event which Next found.
	Data  []byte
	lines *bufio.Scanner
}

func newEvents(stream io.Reader) *Events {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxLine)
	return &Events{lines: lines}
}

// Next finds the next event that has data. One that no blank line ends may have been cut, and does not count.
func (e *Events) Next() bool {
	e.Data = nil
	for e.lines.Scan() {
		line := e.lines.Bytes()
		if len(line) == 0 && e.Data != nil {
			return true
		}
		if field, value, _ := bytes.Cut(line, []byte(":")); string(field) == "data" {
			e.Data = append(e.Data, bytes.TrimPrefix(value, []byte(" "))...)
			e.Data = append(e.Data, '\n')
		}
	}
	return false
}

// Cut returns the error for a stream whose events ran out before its reply was whole.
func (e *Events) Cut() error {
	return &agent.Transient{Err: cmp.Or(e.lines.Err(), errors.New("the stream ended before the reply did"))}
}

// Decode reads the data of the event which Next found.
func Decode[Event any](e *Events) (event Event, err error) {
	if err := json.Unmarshal(e.Data, &event); err != nil {
		return event, Transientf("read an event: %w", err)
	}
	return event, nil
}
