package execution

import (
	"encoding/json"
	"strings"
	"unicode/utf8"

	"github.com/remit-run/remit/jobctx"
)

// NoExitCode is that of a call which failed without a command's exit, or did not run.
const NoExitCode = -1

// An Outcome is how a step's call ended, with nothing masked.
type Outcome struct {
	// Output is at most 50 KiB. If Cut is set, it is the head and the tail of more.
	Output string
	Cut    bool
	// Streams is nil unless they were kept.
	Streams  *Streams
	ExitCode int
	// Reason is empty if the call succeeded. Otherwise Error says what went wrong.
	Reason jobctx.Reason
	Error  string
	// Final is set for a failure that ends the job, whatever may_fail says.
	Final bool
}

// Streams are what a call wrote, apart and whole. A tool that runs no command has its result as Stdout.
type Streams struct {
	Stdout Stream `json:"stdout"`
	Stderr Stream `json:"stderr"`
	// List is set for a step with a for_each. It is a JSON array of its items' Stdout.
	List *Stream `json:"list,omitzero"`
}

// MaxStream is the most bytes of a Stream.
const MaxStream = 10 << 20

// A Stream is text that is whole, or else the reason why there is none.
type Stream struct {
	Text  string `json:"text,omitzero"`
	Unfit string `json:"unfit,omitzero"`
}

// A StreamBuffer collects a Stream. The zero value is empty.
type StreamBuffer struct {
	text  strings.Builder
	unfit string
}

// Add appends text, or spoils the buffer if that is unfit or too much.
func (b *StreamBuffer) Add(more Stream) {
	switch {
	case b.unfit != "":
	case more.Unfit != "":
		*b = StreamBuffer{unfit: more.Unfit}
	case b.text.Len()+len(more.Text) > MaxStream:
		*b = StreamBuffer{unfit: "it is over 10 MiB; write it to a file, and pass on the file's name"}
	default:
		b.text.WriteString(more.Text)
	}
}

// Stream returns what was collected.
func (b *StreamBuffer) Stream() Stream {
	if !utf8.ValidString(b.text.String()) {
		return Stream{Unfit: "it is not UTF-8 text; encode it with base64, or write it to a file"}
	}
	return Stream{Text: b.text.String(), Unfit: b.unfit}
}

// kept is the Private of a call_end that has Kept set.
type kept struct {
	Output string `json:"output"`
	Streams
}

// KeepStreams makes a call_end carry a call's true output and streams.
func (e *Entry) KeepStreams(output string, streams Streams) {
	e.Kept = true
	e.Private, _ = json.Marshal(kept{output, streams}) // text always encodes
}

// Unmasked returns the true output of a call_end, if masking changed it, and its streams, if they were kept.
func (e *Entry) Unmasked() (output *string, streams *Streams) {
	if e.Private == nil {
		return nil, nil
	}
	if !e.Kept {
		return new(string(e.Private)), nil
	}
	var k kept
	_ = json.Unmarshal(e.Private, &k) // it was sealed, so it is what KeepStreams wrote
	return &k.Output, &k.Streams
}
