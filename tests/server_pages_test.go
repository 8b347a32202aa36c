package tests

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/jobctx"
)

func TestSignInLinksAndForms(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, s *site) {
		s.run(2, "login").says("no server has listened")
		s.apply("r", askRoutine)
		f := s.front()
		link := strings.TrimPrefix(f.firstLink(), f.url)
		if second := s.serve("--slots", "0"); strings.Contains(second.text(), "code=") {
			t.Error("a later start prints a link too")
		}
		id, ask := s.trigger("r"), "/asks/"+string(s.awaitAsk().ID)
		for _, page := range []string{"/", ask, "/routines", "/routines/r", "/jobs", "/jobs/" + id, "/jobs/" + id + "/log", "/workers"} {
			f.call("GET "+page, "", s.bearer("admin")).is(http.StatusUnauthorized, "remit login").lacks("touch")
			s.run(0, "token", "revoke", "admin")
		}

		for range 2 { // as a chat's preview, and then a person, would
			if opened := f.call("GET "+link, "").is(http.StatusOK, "Sign in on this device"); opened.header.Get("Set-Cookie") != "" {
				t.Fatal("opening the link signed in")
			}
		}
		_, code, _ := strings.Cut(link, "?")
		f.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		f.call("POST /login", code, "Sec-Fetch-Site: cross-site").is(http.StatusForbidden)
		if cookie := f.call("POST /login", code).is(http.StatusSeeOther).header.Get("Set-Cookie"); !strings.Contains(cookie, "HttpOnly; SameSite=Lax") {
			t.Errorf("the cookie is %q", cookie)
		}
		f.call("POST /login", code).is(http.StatusUnauthorized, "has been used")

		approver, reader := f.signIn("approve"), f.signIn("read")
		page := approver.call("GET "+ask+"?answer=approve&proof="+approver.proof, "").is(http.StatusOK, "touch approved")
		if policy := page.header.Get("Content-Security-Policy"); !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("the policy is %q", policy)
		}
		form := "answer=approve&proof=" + approver.proof
		approver.call("POST "+ask, "answer=approve").is(http.StatusForbidden)
		approver.call("POST "+ask, "answer=approve&proof="+reader.proof).is(http.StatusForbidden)
		approver.call("POST "+ask, form, "Origin: https://example.invalid").is(http.StatusForbidden)
		approver.call("POST "+ask, form, "Sec-Fetch-Site: same-site").is(http.StatusForbidden)
		approver.call("POST /api/v1/approvals/"+strings.TrimPrefix(ask, "/asks/")+"/approve", "").is(http.StatusUnauthorized)
		approver.submit("/routines/r/overrides", "settings", "not a pair").is(http.StatusForbidden, "the scope admin")
		approver.submit(ask, "answer", "always").is(http.StatusForbidden, "the scope admin")
		reader.submit(ask, "answer", "approve").is(http.StatusForbidden, "the scope approve")
		for _, path := range []string{"/routines/r/trigger", "/routines/r/pause", "/routines/r/resume", "/jobs/" + id + "/cancel", "/jobs/" + id + "/retry"} {
			approver.submit(path).is(http.StatusForbidden, "the scope write")
		}
		if jobs := s.jobs(); len(jobs) != 1 || jobs[0].State != jobctx.Waiting || query[resource.Routine](s, "routines")[0].Paused != "" {
			t.Fatalf("a refused form had an effect: %+v", jobs)
		}

		approver.submit(ask, "answer", "deny", "note", "not today").is(http.StatusOK, "web approve", "not today")
		s.awaitEnd(id, jobctx.Failed, jobctx.ReasonApprovalDenied)
		s.wantFile("ws/approved", "")
		writer := f.signIn("write")
		writer.submit("/jobs/"+id+"/retry").is(http.StatusOK, "retries")
		s.awaitAsk()
		writer.submit("/jobs/"+s.latest()+"/cancel").is(http.StatusOK, "cancelled")
		writer.submit("/routines/r/pause").is(http.StatusOK, "Resume")
		writer.submit("/routines/r/resume").is(http.StatusOK, "Pause")

		address, err := url.Parse(f.url)
		must(t, err)
		kept := "Cookie: " + reader.client.Jar.Cookies(address)[0].String()
		f.call("GET /", "", kept).is(http.StatusOK)
		reader.submit("/logout")
		f.call("GET /", "", kept).is(http.StatusUnauthorized)
		s.run(0, "login", "--revoke-all")
		writer.call("GET /", "").is(http.StatusUnauthorized)
	})
}

const (
	hostileName = "<img src=x onerror=alert(1)> <!channel> \u202e?#%"
	// The command and its output both hold markup, a mention and a terminal escape.
	hostileRoutine = `name: "<img src=x onerror=alert(1)> <!channel> \u202e?#%"
workspace: ws
approval: {rules: [{allow: shell(echo *)}, {ask: shell(printf *)}]}
steps:
  - shell: "echo '<script>alert(2)</script> <@UOWNER> \e[2J'"
  - shell: "printf '<b>bold</b> <!here> \e[31m'; exit 1"
`
)

func TestHostileTextStaysText(t *testing.T) {
	t.Parallel()
	s, e := newSite(t), newEndpoint(t).up()
	s.apply("hostile", hostileRoutine)
	slack := s.slackServer()
	s.write("server.yaml", s.read("server.yaml")+"targets: {hook: {url: '"+e.url("hook")+"'}}")
	f := s.front("--settings", "server.yaml")
	web, id, ask := f.signIn("admin"), s.trigger(hostileName), string(s.awaitAsk().ID)
	raw := []string{"<img src=x", "<script>", "<b>", "<!channel>", "<!here>", "<@U", "\x1b", "\u202e"}
	const name, command, output = `&lt;img src=x onerror=alert(1)&gt; &lt;!channel&gt; \u{202e}`, `&lt;b&gt;bold&lt;/b&gt; &lt;!here&gt; \x1b[31m`, `&lt;@UOWNER&gt; \x1b[2J`
	for page, texts := range map[string][]string{
		"/": {name, command}, "/asks/" + ask: {name, command}, "/jobs": {name}, "/jobs/" + id: {name, command, output},
		"/routines": {name}, "/routines/" + url.PathEscape(hostileName): {name}, "/jobs?routine=" + url.QueryEscape(hostileName): {name},
	} {
		web.call("GET "+page, "").is(http.StatusOK, texts...).lacks(raw...)
	}
	web.call("GET /routines/"+url.PathEscape(hostileName+"x"), "").is(http.StatusNotFound).lacks(raw...)
	if log := web.call("GET /jobs/"+id+"/log", "").is(http.StatusOK, `\x1b[2J`).lacks("\x1b"); !strings.HasPrefix(log.header.Get("Content-Type"), "text/plain") {
		t.Errorf("the log is %s", log.header.Get("Content-Type"))
	}

	inSlack := func(what, text string, texts ...string) {
		t.Helper()
		httpAnswer{t: t, request: what, body: text}.is(0, texts...).lacks(raw...)
	}
	inSlack("the ask", slack.await("chat.postMessage").text(), name, command)
	e.await(`<!here> \x1b[31m`)
	slackRequest(f, "/slack/actions", pressForm("UOWNER", "approve", ask), slackSecret, time.Now())
	inSlack("the answered ask", slack.await("chat.update").text(), name, command)
	inSlack("the failure", slack.await("chat.postMessage").text(), name)
	inSlack("the command's answer", decoded[slackText](slack.command(f, "UOWNER", `set "`+hostileName+`" verbose=true`)).Text, name)
	e.await("a job failed")
	e.wantCount("\x1b", 0)
	e.wantCount("\u202e", 0)
}

func TestServingTLSAndBehindAProxy(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.apply("r", quietRoutine)
	proxy := httptest.NewUnstartedServer(nil)
	var backend *url.URL
	proxy.Config.Handler = &httputil.ReverseProxy{Transport: ownTransport(), Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(backend) }}
	s.write("proxied.yaml", "public_url: https://"+proxy.Listener.Addr().String()+"/remit/")
	f := s.front("--settings", "proxied.yaml")
	backend, err := url.Parse(f.url)
	must(t, err)
	proxy.StartTLS()
	defer proxy.Close()
	f.url, f.client = proxy.URL+"/remit", proxy.Client()
	if link := s.signInLink(); !strings.HasPrefix(link, f.url+"/login?code=") {
		t.Errorf("the link is %s", link)
	}
	web := f.signIn("write")
	web.call("GET ", "").is(http.StatusOK, `href="/remit/static/remit.css"`)
	web.call("GET /static/remit.css", "").is(http.StatusOK, "prefers-color-scheme")
	web.call("POST /routines/r/trigger", "proof="+web.proof, "Origin: "+proxy.URL).is(http.StatusOK, "Calls")
	f.call("GET /api/v1/jobs", "", s.bearer("read")).is(http.StatusOK, `"routine":"r"`)

	pair := proxy.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	must(t, err)
	s.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]})))
	s.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	s.write("tls.yaml", "tls: {cert: cert.pem, key: key.pem}")
	secure := s.front("--settings", "tls.yaml")
	secure.url, secure.client = strings.Replace(secure.url, "http:", "https:", 1), proxy.Client()
	secure.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	code := strings.TrimPrefix(s.signInLink(), secure.url+"/login?")
	if cookie := secure.call("POST /login", code).is(http.StatusSeeOther).header.Get("Set-Cookie"); !strings.Contains(cookie, "Secure") {
		t.Errorf("the cookie is %q", cookie)
	}
}

func TestAChosenAddressMustBeFree(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, taken.Close()) }()
	s := newSite(t)
	s.run(1, "serve", "--listen", taken.Addr().String()).says("address already in use", "--listen")
	s.run(2, "serve", "--listen", "7420").says("HOST:PORT")
}

func TestListsGoOnToTheirNextPage(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for i := range 51 {
		s.write(fmt.Sprintf("many/r%02d.yaml", i), quietRoutine)
	}
	s.run(0, "apply", "many")
	oldest := s.trigger("r00")
	s.pipe(strings.Repeat("{}\n", 50), 0, "trigger", "r01", "--batch", "-")
	web := s.front("--slots", "0").signIn("read")
	more := regexp.MustCompile(`href="(\?cursor=[^"]+)"`)
	for list, last := range map[string]string{"/jobs": "/jobs/" + oldest, "/routines": "/routines/r50"} {
		first := web.call("GET "+list, "").is(http.StatusOK, "?cursor=", ">r01<").lacks(last)
		web.call("GET "+list+more.FindStringSubmatch(first.body)[1], "").is(http.StatusOK, last).lacks("?cursor=", ">r01<")
	}
}
