package wire

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/remit-run/remit/tools/agent"
)

func TestFailuresOfARequest(t *testing.T) {
	answering := func(body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) }
	}
	hangUp := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	for _, tt := range []struct {
		server *httptest.Server
		says   string
		again  bool
	}{
		{httptest.NewServer(hangUp), "", true},
		{httptest.NewServer(answering("<html>")), "not JSON", true},
		{httptest.NewServer(answering(strings.Repeat(" ", maxBody+1))), "over 16 MiB", false},
		{httptest.NewTLSServer(answering("{}")), "certificate", false},
	} {
		model := Model[Object]{Base: tt.server.URL + "/s3cret", Write: func(string, agent.Transcript) Object { return nil }}
		_, err := model.Reply(t.Context(), agent.Transcript{})
		tt.server.Close()
		_, again := errors.AsType[*agent.Transient](err)
		if err == nil || again != tt.again || !strings.Contains(err.Error(), tt.says) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v, transient: %v", tt.says, err, again)
		}
	}
}

func TestEventsLeaveOutWhatIsEmptyOrCut(t *testing.T) {
	events := newEvents(strings.NewReader(": note\n\nevent: ping\n\ndata: a\r\ndata:  b\r\n\r\ndata:c\n\ndata: cut\n"))
	var got []string
	for events.Next() {
		got = append(got, string(events.Data))
	}
	if _, again := errors.AsType[*agent.Transient](events.Cut()); !again || !slices.Equal(got, []string{"a\n b\n", "c\n"}) {
		t.Errorf("got %q, then %v", got, events.Cut())
	}
}
