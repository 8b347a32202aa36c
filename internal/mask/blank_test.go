package mask

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestBlankingKeepsTheLengthHoweverTheBytesArrive(t *testing.T) {
	m := (*Masker)(nil).With("s3cret/value")
	const text, want = "\xff\x00s3cret/value s3cret%2Fvalue czNjcmV0L3ZhbHVl s3cret", "\xff\x00************ ************** **************** s3cret"
	for _, from := range []io.Reader{strings.NewReader(text), iotest.OneByteReader(strings.NewReader(text)), iotest.DataErrReader(strings.NewReader(text))} {
		if got, err := io.ReadAll(m.Blanking(from)); string(got) != want || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	}
	broken := errors.New("broken")
	got, err := io.ReadAll(m.Blanking(io.MultiReader(strings.NewReader("a s3cret/valu"), iotest.ErrReader(broken))))
	if string(got) != "a " || !errors.Is(err, broken) {
		t.Errorf("a stream that broke off within a value gave %q, %v", got, err)
	}
}
