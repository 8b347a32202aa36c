package tools

import (
	"io"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/mask"
)

// keptStreams are a call's stdout and stderr, apart and whole.
type keptStreams struct {
	stdout, stderr execution.StreamBuffer
	stderrMask     *mask.Stream
	// ofCommand is set once the call runs a command. What Remit then says in the log is not part of its stdout.
	ofCommand bool
}

// streams returns them. A tool's result, if it gave one, takes the place of its stdout.
func (k *keptStreams) streams(result string) execution.Streams {
	if result != "" {
		k.stdout = execution.StreamBuffer{}
		k.stdout.Add(execution.Stream{Text: result})
	}
	return execution.Streams{Stdout: k.stdout.Stream(), Stderr: k.stderr.Stream()}
}

// commandWriters returns where a command writes. Unless its streams are kept, stderr is nil: one pipe for both
// keeps their lines in order.
func (o *output) commandWriters() (stdout, stderr io.Writer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.kept == nil {
		return o, nil
	}
	o.kept.ofCommand = true
	return streamWriter{o, &o.kept.stdout, o.stream}, streamWriter{o, &o.kept.stderr, o.kept.stderrMask}
}

// A streamWriter writes to a call's output, and to one of its streams.
type streamWriter struct {
	output *output
	buffer *execution.StreamBuffer
	mask   *mask.Stream
}

func (w streamWriter) Write(p []byte) (int, error) {
	w.output.mu.Lock()
	defer w.output.mu.Unlock()
	w.buffer.Add(execution.Stream{Text: string(p)})
	return w.output.take(p, w.mask)
}
