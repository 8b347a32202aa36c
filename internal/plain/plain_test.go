package plain_test

import (
	"testing"

	"github.com/remit-run/remit/internal/plain"
)

func TestEscapes(t *testing.T) {
	const text = "é世\t\n\r\x1b\x7f\u009b\u202e\u200b\u3164\u00a0\xff"
	if got, want := plain.Line(text), `é世\t\n\r\x1b\x7f\u{009b}\u{202e}\u{200b}\u{3164}\u{00a0}\xff`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := plain.Text("a\tb\n\r"); got != "a\tb\n\\r" {
		t.Errorf("got %q", got)
	}
}
