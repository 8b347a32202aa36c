package supervisor

import (
	"bufio"
	"encoding/binary"
	"encoding/gob"
	"io"
	"syscall"
)

// A Wire encodes what a worker and one supervisor send each other. Each command has a connection of its own,
// but they share the Wire, because gob describes each type once, which takes far longer than any message.
type Wire struct {
	in      *bufio.Reader
	out     *bufio.Writer
	decoder *gob.Decoder
	encoder *gob.Encoder
}

// NewWire returns a Wire with no connection yet.
func NewWire() *Wire {
	in, out := bufio.NewReader(nil), bufio.NewWriter(nil)
	return &Wire{in, out, gob.NewDecoder(in), gob.NewEncoder(out)}
}

// Use turns to the connection of the next command.
func (w *Wire) Use(conn io.ReadWriter) {
	w.in.Reset(conn)
	w.out.Reset(conn)
}

// SendSpec is the worker's first message.
func (w *Wire) SendSpec(spec *Spec) error { return w.flush(w.encoder.Encode(spec)) }

// SendOrder does without gob, whose stream would break if the command ended before the order was read.
func (w *Wire) SendOrder(order Order) error {
	return w.flush(binary.Write(w.out, binary.BigEndian, order))
}

// ReadResult reads what follows Finished.
func (w *Wire) ReadResult() (result Result, err error) {
	err = w.decoder.Decode(&result)
	return result, err
}

func (w *Wire) readSpec(spec *Spec) error { return w.decoder.Decode(spec) }

func (w *Wire) readOrder() (order Order, err error) {
	err = binary.Read(w.in, binary.BigEndian, &order)
	return order, err
}

func (w *Wire) sendResult(result Result) error {
	_ = w.out.WriteByte(byte(Finished)) // an error would come again from the flush
	return w.flush(w.encoder.Encode(result))
}

func (w *Wire) flush(err error) error {
	if err != nil {
		return err
	}
	return w.out.Flush()
}

// Descriptors returns those that came with a message, given its control data. Damaged data has none.
func Descriptors(rights []byte) (fds []int) {
	if messages, _ := syscall.ParseSocketControlMessage(rights); len(messages) == 1 {
		fds, _ = syscall.ParseUnixRights(&messages[0])
	}
	return fds
}
