package mask

import (
	"strings"
	"unicode/utf8"
)

// A Stream masks text that arrives in pieces. It holds back only an ending that
// could be the start of a value or of a character.
type Stream struct {
	masker *Masker
	held   string
	recent string // the end of all the text so far
}

// Stream starts a stream.
func (m *Masker) Stream() *Stream { return &Stream{masker: m} }

// Next takes a piece and returns what can be shown so far.
func (s *Stream) Next(piece []byte) string {
	text := s.held + string(piece)
	s.recent += string(piece[max(0, len(piece)-2*minWrap):])
	s.recent = s.recent[max(0, len(s.recent)-2*minWrap):]
	// Holding back every line that ends like the start of a value's base64 would stall ordinary output.
	line := strings.TrimSuffix(strings.TrimSuffix(s.recent, "\n"), "\r")
	lastWord := line[strings.LastIndexAny(line, spaces)+1:]
	spans, cut := s.masker.scan(text, len(lastWord) >= minWrap)
	cut = min(cut, len(text)-partialRune(text))
	spans, cut = before(spans, cut)
	if len(text)-cut > maxHeld { // a value that overlaps itself without end
		s.held = ""
		return s.masker.Text(text)
	}
	s.held = text[cut:]
	return render(text[:cut], spans)
}

const (
	maxHeld = 1 << 20
	// minWrap is the narrowest that tools wrap base64.
	minWrap = 60
)

// Rest ends the stream and returns what was held back.
func (s *Stream) Rest() string {
	text := s.held
	s.held = ""
	return s.masker.Text(text)
}

// partialRune returns how many bytes at the end of text begin a character without finishing it.
func partialRune(text string) int {
	for n := 1; n < utf8.UTFMax && n <= len(text); n++ {
		if tail := text[len(text)-n:]; utf8.RuneStart(tail[0]) {
			if utf8.FullRuneInString(tail) {
				return 0
			}
			return n
		}
	}
	return 0
}
