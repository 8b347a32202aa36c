// Package pages renders the web pages, and takes their forms.
package pages

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/reply"
	"github.com/remit-run/remit/server/internal/service"
)

//go:embed templates static
var files embed.FS

// Pages is an http.Handler for all the pages.
type Pages struct {
	service   *service.Service
	public    *url.URL
	mux       *http.ServeMux
	origins   *http.CrossOriginProtection
	templates *template.Template
	taps      taps
	// trees has those of the long jobs that were last looked at, so that another look reads only what is new.
	trees *lru.Cache[jobctx.JobID, *tree]
}

// New returns the pages of a server with a public URL.
func New(svc *service.Service, public *url.URL) *Pages {
	s := &Pages{service: svc, public: public, mux: http.NewServeMux(), origins: http.NewCrossOriginProtection()}
	s.trees, _ = lru.New[jobctx.JobID, *tree](keptTrees) // it refuses only a size below one
	// without it, only the request's own host is trusted
	_ = s.origins.AddTrustedOrigin(public.Scheme + "://" + public.Host)
	s.templates = template.Must(template.New("").Funcs(s.functions()).ParseFS(files, "templates/*.html"))

	s.mux.HandleFunc("GET /static/{file}", s.static)
	s.open("GET "+service.SignInPath, s.loginPage)
	s.open("POST "+service.SignInPath, s.signIn)
	s.open("/", func(*visit) error { return reply.Refuse(http.StatusNotFound, "there is no such page") })
	s.open("POST /logout", s.signOut)

	s.route("GET /{$}", service.ReadApprovals, s.inbox)
	s.route("GET /asks/{id}", service.ReadApprovals, s.ask)
	s.form("POST /asks/{id}", service.Approve, s.answer, s.ask)
	s.route("GET /routines", service.ReadRoutines, s.routines)
	s.route("GET /routines/{name}", service.ReadRoutines, s.routine)
	s.form("POST /routines/{name}/trigger", service.Trigger, s.trigger, s.routine)
	s.form("POST /routines/{name}/pause", service.Pause, s.pause, s.routine)
	s.form("POST /routines/{name}/resume", service.Resume, s.resume, s.routine)
	s.form("POST /routines/{name}/overrides", service.SetOverrides, s.overrides, s.routine)
	s.form("POST /routines/{name}/repin", service.Repin, s.repin, s.routine)
	s.form("POST /routines/{name}/forget", service.Forget, s.forget, s.routine)
	s.form("POST /routines/{name}/backfill", service.Backfill, s.backfill, s.routine)
	s.route("GET /jobs", service.ReadJobs, s.jobs)
	s.route("GET /jobs/{id}", service.ShowJob, s.job)
	s.route("GET /jobs/{id}/log", service.ReadEvents, s.log)
	s.route("GET /jobs/{id}/artifact", service.ReadArtifact, s.download)
	s.route("GET /jobs/{id}/file", service.ReadArtifact, s.builtFile)
	s.form("POST /jobs/{id}/cancel", service.Cancel, s.cancel, s.job)
	s.form("POST /jobs/{id}/retry", service.Retry, s.retry, s.job)
	s.route("GET /audit", service.ReadAudit, s.audit)
	s.route("GET /workers", service.ReadWorkers, s.workers)
	return s
}

// ServeHTTP implements http.Handler.
func (s *Pages) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.mux.ServeHTTP(w, r) }

func (s *Pages) static(w http.ResponseWriter, r *http.Request) {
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
