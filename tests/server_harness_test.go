package tests

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/storage"
	"github.com/remit-run/remit/internal/testkit"
)

// A front is a site with a server, and a client for it.
type front struct {
	*site
	server *process
	url    string
	client *http.Client
}

var listening = regexp.MustCompile(`msg=listening address=(\S+)`)

func (s *site) front(args ...string) *front {
	s.t.Helper()
	p := s.serve(args...)
	return &front{s, p, "http://" + listening.FindStringSubmatch(p.stderr.String())[1], &http.Client{Transport: ownTransport(), Timeout: httpPatience}}
}

// httpPatience bounds what should take a moment, with room for a loaded machine.
const httpPatience = 2 * time.Minute

// ownTransport keeps no connection that the server could close just as it is used again.
// The default one is also disturbed whenever any test closes an httptest.Server.
func ownTransport() *http.Transport { return &http.Transport{DisableKeepAlives: true} }

// firstLink waits for the sign-in link of a database's first server. It is on stdout, which may be read later than the log.
func (f *front) firstLink() string {
	f.t.Helper()
	testkit.Await(f.t, "the sign-in link", func() bool { return strings.HasSuffix(f.server.stdout.String(), "\n") })
	return strings.TrimSpace(f.server.stdout.String())
}

// awaitOK repeats a GET until it succeeds and says a text. It is for probes, whose own short timeouts a loaded machine can miss.
func (f *front) awaitOK(path, text string, headers ...string) (answer httpAnswer) {
	f.t.Helper()
	testkit.Await(f.t, text+" from "+path, func() bool {
		answer = f.call("GET "+path, "", headers...)
		return answer.status == http.StatusOK && strings.Contains(answer.body, text)
	})
	return answer
}

// onBothDatabases runs a test with SQLite and with PostgreSQL.
func onBothDatabases(t *testing.T, test func(*testing.T, *site)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		test(t, newSite(t))
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		test(t, newSite(t).with("REMIT_DB="+testkit.Postgres(t)))
	})
}

// records opens the site's database, to see what was stored.
func (s *site) records() *storage.Store {
	s.t.Helper()
	opts := storage.Options{Data: s.dataDir()}
	for _, entry := range s.env {
		if address, ok := strings.CutPrefix(entry, "REMIT_DB="); ok {
			opts.URL = address
		}
	}
	st, err := storage.Open(s.t.Context(), opts)
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, st.Close()) })
	return st
}

// bearer makes a token that is named after its scopes, and returns its header.
func (s *site) bearer(scopes string) string {
	s.t.Helper()
	made := query[struct{ Token string }](s, "token", "create", strings.ReplaceAll(scopes, ",", "-"), "--scope", scopes)
	return "Authorization: Bearer " + made[0].Token
}

// An httpAnswer is a whole response.
type httpAnswer struct {
	t       *testing.T
	request string
	status  int
	header  http.Header
	body    string
}

// call makes a request, given as "METHOD /path", with headers given as "Name: value".
func (f *front) call(request, body string, headers ...string) httpAnswer {
	f.t.Helper()
	method, path, _ := strings.Cut(request, " ")
	req, err := http.NewRequestWithContext(f.t.Context(), method, f.url+path, strings.NewReader(body))
	must(f.t, err)
	for _, header := range headers {
		if name, value, ok := strings.Cut(header, ": "); ok {
			req.Header.Add(name, value)
		}
	}
	res, err := f.client.Do(req)
	must(f.t, err)
	text, err := io.ReadAll(res.Body)
	must(f.t, cmp.Or(err, res.Body.Close()))
	return httpAnswer{f.t, request, res.StatusCode, res.Header, string(text)}
}

func (a httpAnswer) is(status int, texts ...string) httpAnswer {
	a.t.Helper()
	if a.status != status {
		a.t.Fatalf("%s: status %d, want %d\n%.2000s", a.request, a.status, status, a.body)
	}
	for _, text := range texts {
		if !strings.Contains(a.body, text) {
			a.t.Fatalf("%s does not say %q:\n%.6000s", a.request, text, a.body)
		}
	}
	return a
}

func (a httpAnswer) lacks(texts ...string) httpAnswer {
	a.t.Helper()
	for _, text := range texts {
		if strings.Contains(a.body, text) {
			a.t.Fatalf("%s says %q:\n%.6000s", a.request, text, a.body)
		}
	}
	return a
}

func decoded[T any](a httpAnswer) (v T) {
	a.t.Helper()
	must(a.t, json.Unmarshal([]byte(a.is(http.StatusOK).body), &v))
	return v
}

type apiPage[T any] struct {
	Items []T
	Next  string
}

func (s *site) signInLink(args ...string) string {
	s.t.Helper()
	return query[struct{ URL string }](s, append([]string{"login"}, args...)...)[0].URL
}

// A webSession is a front whose client keeps cookies.
type webSession struct {
	*front
	proof string
}

var formProof = regexp.MustCompile(`name="proof" value="(\w+)"`)

func (f *front) signIn(scope string) webSession {
	f.t.Helper()
	return f.signInWith("--name", scope, "--scope", scope)
}

// signInWith signs in by a link that `remit login` makes with some flags.
func (f *front) signInWith(flags ...string) webSession {
	f.t.Helper()
	jar, err := cookiejar.New(nil)
	must(f.t, err)
	own := *f
	own.client = &http.Client{Jar: jar, Transport: f.client.Transport, Timeout: httpPatience}
	_, code, _ := strings.Cut(f.signInLink(flags...), "?")
	inbox := own.call("POST /login", code).is(http.StatusOK, "Inbox")
	return webSession{&own, formProof.FindStringSubmatch(inbox.body)[1]}
}

// submit posts one of the session's forms, with fields given as names and values in turn.
func (w webSession) submit(path string, fields ...string) httpAnswer {
	w.t.Helper()
	form := url.Values{"proof": {w.proof}}
	for i := 0; i < len(fields); i += 2 {
		form.Set(fields[i], fields[i+1])
	}
	return w.call("POST "+path, form.Encode())
}

const (
	quietRoutine = "steps: [{tool: echo, with: {text: hello}}]\n"
	askRoutine   = "workspace: ws\napproval: {rules: [{ask: shell(touch *)}]}\nsteps: [{shell: touch approved}]\n"
)
