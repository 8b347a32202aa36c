package mask_test

import (
	"encoding/base64"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/remit-run/remit/internal/mask"
)

const secret = "s3cr3t/v@lue with+signs??>>"

var masker = (*mask.Masker)(nil).With(secret, "abcdef", "defghi")

func TestEveryFormIsHidden(t *testing.T) {
	forms := []string{secret, url.QueryEscape(secret), url.PathEscape(secret)}
	for _, before := range []string{"", "u", "u:", "user:"} {
		for _, enc := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			forms = append(forms, enc.EncodeToString([]byte(before+secret+"\n")))
		}
	}
	for _, form := range forms {
		if got := masker.Text("<" + form + ">"); !strings.Contains(got, mask.Hidden) || len(got) > 18 {
			t.Errorf("%s became %s", form, got)
		}
	}
	if got := masker.Text("abcdefghi, abc"); got != "***, abc" {
		t.Errorf("overlapping values: %s", got)
	}
}

func TestEncodersMayEscapeWhatTheyLike(t *testing.T) {
	const value, pem = `p@ss w/rd+"é&😀\x`, "first line of a key\nsecond line of a key"
	m := (*mask.Masker)(nil).With(value, pem)
	for _, form := range []string{
		`p%40ss%20w/rd%2B%22%C3%A9%26%F0%9F%98%80%5Cx`, `p@ss+w%2frd+%22é&😀\x`, `p@ss w/rd+\"\u00e9&\ud83d\ude00\\x`, `p@ss w\/rd+\"é\u0026😀\\x`,
		"first line of a key second line of a key", `first line of a key\r\nsecond line of a key`, "second line of a key",
	} {
		if got := m.Text("<" + form + ">"); got != "<***>" {
			t.Errorf("%s became %s", form, got)
		}
	}
	for prefix := range 70 {
		var wrapped, got string
		for line := range slices.Chunk([]byte(base64.StdEncoding.EncodeToString([]byte(strings.Repeat("u", prefix)+value))), 76) {
			wrapped += string(line) + "\n"
		}
		stream := m.Stream()
		for line := range strings.Lines(wrapped) {
			got += stream.Next([]byte(line))
		}
		if got += stream.Rest(); !strings.Contains(got, mask.Hidden) || len(got) > len(wrapped)-20 {
			t.Errorf("%q became %q", wrapped, got)
		}
	}
	if got := m.Stream().Next([]byte("a line that ends in c\n")); !strings.HasSuffix(got, "\n") {
		t.Errorf("an ordinary line was held back: %q", got)
	}
}

func TestStreamAgreesWithWholeText(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	parts := []string{secret, secret[:9], "abc", "def", "ghi", "é", ".\n", url.QueryEscape(secret), "%", `\`, base64.StdEncoding.EncodeToString([]byte(secret))}
	for range 3000 {
		var text, got string
		for range r.IntN(8) {
			text += parts[r.IntN(len(parts))]
		}
		stream := masker.Stream()
		for rest := text; rest != ""; {
			n := 1 + r.IntN(min(len(rest), 12))
			got, rest = got+stream.Next([]byte(rest[:n])), rest[n:]
		}
		if got += stream.Rest(); got != masker.Text(text) {
			t.Fatalf("%q became %q, want %q", text, got, masker.Text(text))
		}
	}
}

func TestCredentialLikeParameters(t *testing.T) {
	for doc, want := range map[string]string{
		`{"headers":{"Authorization":"Bearer xyz12345","Accept":"x"}}`:   `{"headers":{"Authorization":"***","Accept":"x"}}`,
		`{"url":"https://u:hunter2@h/p?api_key=12345678"}`:               `{"url":"https://u:***@h/p?api_key=***"}`,
		`{"env":{"PGPASSWORD":"p","TOKEN_FILE":"f"},"secrets":["A"]}`:    `{"env":{"PGPASSWORD":"***","TOKEN_FILE":"f"},"secrets":["A"]}`,
		`{"X-Token":"${{ secrets.A }}","text":"\u0061bcdef"}`:            `{"X-Token":"${{ secrets.A }}","text":"***"}`,
		`{"body":"{\"password\": \"12345678\"}","c":"curl -u me:pw1 x"}`: `{"body":"{\"password\": \"***\"}","c":"curl -u me:*** x"}`,
		`{"command":": token=deploy.sh; ./deploy.sh; token=$(x)"}`:       `{"command":": token=***; ./deploy.sh; token=$(x)"}`,
	} {
		if got, _ := masker.JSON([]byte(doc)); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
