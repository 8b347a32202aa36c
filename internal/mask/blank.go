package mask

import (
	"errors"
	"io"
	"strings"
)

const blankChunk = 64 << 10

// Blank returns text with a star in place of each byte of the values, so that a length which was announced still holds.
func (m *Masker) Blank(text string) string {
	spans, _ := m.scan(text, false)
	return blank(text, spans)
}

func blank(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	out := []byte(text)
	for _, s := range spans {
		copy(out[s.start:], strings.Repeat("*", s.end-s.start))
	}
	return string(out)
}

// Blanking returns a reader that does to any bytes what Blank does. It holds back only what could start a value.
func (m *Masker) Blanking(from io.Reader) io.Reader { return &blanker{masker: m, from: from} }

type blanker struct {
	masker      *Masker
	from        io.Reader
	chunk       []byte
	held, ready string
	err         error
}

func (b *blanker) Read(p []byte) (int, error) {
	for b.ready == "" && b.err == nil {
		b.fill()
	}
	if b.ready == "" {
		return 0, b.err
	}
	n := copy(p, b.ready)
	b.ready = b.ready[n:]
	return n, nil
}

func (b *blanker) fill() {
	if b.chunk == nil {
		b.chunk = make([]byte, blankChunk)
	}
	var n int
	n, b.err = b.from.Read(b.chunk)
	text := b.held + string(b.chunk[:n])
	spans, cut := b.masker.scan(text, false)
	if errors.Is(b.err, io.EOF) { // after any other error, what is held could be most of a value
		cut = len(text)
	}
	spans, cut = before(spans, cut)
	if len(text)-cut > maxHeld { // a value that overlaps itself without end
		b.ready, b.held = strings.Repeat("*", len(text)), ""
		return
	}
	b.ready, b.held = blank(text[:cut], spans), text[cut:]
}
