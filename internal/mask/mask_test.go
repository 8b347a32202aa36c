package mask_test

import (
	"encoding/base64"
	"math/rand/v2"
	"net/url"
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

func TestStreamAgreesWithWholeText(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	parts := []string{secret, secret[:9], "abc", "def", "ghi", "é", "\n", base64.StdEncoding.EncodeToString([]byte(secret))}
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
		`{"headers":{"Authorization":"Bearer xyz12345","Accept":"x"}}`: `{"headers":{"Authorization":"***","Accept":"x"}}`,
		`{"url":"https://u:hunter2@h/p?api_key=12345678"}`:             `{"url":"https://u:***@h/p?api_key=***"}`,
		`{"env":{"PGPASSWORD":"p","TOKEN_FILE":"f"},"secrets":["A"]}`:  `{"env":{"PGPASSWORD":"***","TOKEN_FILE":"f"},"secrets":["A"]}`,
		`{"X-Token":"${{ secrets.A }}","text":"\u0061bcdef"}`:          `{"X-Token":"${{ secrets.A }}","text":"***"}`,
		`{"command":": token=deploy.sh; ./deploy.sh; token=$(x)"}`:     `{"command":": token=***; ./deploy.sh; token=$(x)"}`,
	} {
		if got, _ := masker.JSON([]byte(doc)); string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
