// Package pages renders the web pages, and takes their forms.
package pages

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"time"

	"github.com/remit-run/remit/server/internal/reply"
	"github.com/remit-run/remit/server/internal/service"
)

//go:embed templates static
var files embed.FS

// A Site is an http.Handler for all the pages.
type Site struct {
	service   *service.Service
	public    *url.URL
	mux       *http.ServeMux
	origins   *http.CrossOriginProtection
	templates *template.Template
}

// New returns the pages of a server with a public URL.
func New(svc *service.Service, public *url.URL) *Site {
	s := &Site{service: svc, public: public, mux: http.NewServeMux(), origins: http.NewCrossOriginProtection()}
	// without it, only the request's own host is trusted
	_ = s.origins.AddTrustedOrigin(public.Scheme + "://" + public.Host)
	s.templates = template.Must(template.New("").Funcs(s.functions()).ParseFS(files, "templates/*.html"))

	s.mux.HandleFunc("GET /static/{file}", s.static)
	s.open("GET "+service.SignInPath, s.loginPage)
	s.open("POST "+service.SignInPath, s.signIn)
	s.open("/", func(*visit) error { return reply.Refuse(http.StatusNotFound, "there is no such page") })
	s.route("POST /logout", service.ReadApprovals, s.signOut)

	s.route("GET /{$}", service.ReadApprovals, s.inbox)
	s.route("GET /asks/{id}", service.ReadApprovals, s.ask)
	s.route("POST /asks/{id}", service.Approve, s.answer)
	s.route("GET /routines", service.ReadRoutines, s.routines)
	s.route("GET /routines/{name}", service.ReadRoutines, s.routine)
	s.route("POST /routines/{name}/trigger", service.Trigger, s.trigger)
	s.route("POST /routines/{name}/pause", service.Pause, s.pause)
	s.route("POST /routines/{name}/resume", service.Resume, s.resume)
	s.route("POST /routines/{name}/overrides", service.SetOverrides, s.overrides)
	s.route("GET /jobs", service.ReadJobs, s.jobs)
	s.route("GET /jobs/{id}", service.ShowJob, s.job)
	s.route("GET /jobs/{id}/log", service.ReadEvents, s.log)
	s.route("POST /jobs/{id}/cancel", service.Cancel, s.cancel)
	s.route("POST /jobs/{id}/retry", service.Retry, s.retry)
	s.route("GET /audit", service.ReadAudit, s.audit)
	s.route("GET /workers", service.ReadWorkers, s.workers)
	return s
}

// ServeHTTP implements http.Handler.
func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

// A visit is one request for a page.
type visit struct {
	w    http.ResponseWriter
	r    *http.Request
	ctx  context.Context
	form url.Values
	// The rest is set once the visitor is known.
	session string
	viewer
}

// A viewer is what a template knows of the visitor.
type viewer struct {
	Caller service.Caller
	// Proof goes in each form, and ties it to the session.
	Proof string
}

// open adds a page that needs no session. A form from another site never reaches it.
func (s *Site) open(pattern string, serve func(*visit) error) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		v := &visit{w: w, r: r, ctx: r.Context()}
		err := s.readForm(v)
		if err == nil {
			err = serve(v)
		}
		if err == nil {
			return
		}
		problem := reply.Explain(s.service.Log, err)
		name, title := "problem", problem.Title
		if problem.Status == http.StatusUnauthorized {
			name, title = "signed-out", "Sign in"
		}
		problem.Head(w, r, htmlType)
		if text, err := render(s, name, frame[*reply.Problem]{
			viewer: v.viewer, Title: title, Data: problem,
		}); err == nil {
			_, _ = w.Write(text) // the visitor may have gone
		}
	})
}

func (s *Site) readForm(v *visit) error {
	if v.r.Method != http.MethodPost {
		return nil
	}
	if s.origins.Check(v.r) != nil {
		return errForeignForm
	}
	body, err := reply.Usual.Read(v.w, v.r)
	if err != nil {
		return err
	}
	if v.form, err = url.ParseQuery(string(body)); err != nil {
		return reply.Refuse(http.StatusBadRequest, "the form cannot be read: %v", err)
	}
	return nil
}

// route adds a page for a session that may perform an operation.
func (s *Site) route(pattern string, op service.Operation, serve func(*visit) error) {
	s.open(pattern, func(v *visit) error {
		if err := s.identify(v); err != nil {
			return err
		}
		err := s.service.Authorize(v.ctx, v.Caller, op, cmp.Or(v.r.PathValue("name"), v.r.PathValue("id")))
		if err != nil {
			return err
		}
		return serve(v)
	})
}

func (s *Site) static(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("file")
	data, err := files.ReadFile("static/" + name)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Cache-Control", "no-cache")
	w.Header().Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(data)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
}
