package pages

import (
	"cmp"
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/remit-run/remit/server/internal/reply"
	"github.com/remit-run/remit/server/internal/service"
)

// A visit is one request for a page.
type visit struct {
	w   http.ResponseWriter
	r   *http.Request
	ctx context.Context
	// form is what was posted. Its lines end in a line feed alone.
	form url.Values
	// refusal is why the form had no effect. The page that the form is on shows it.
	refusal *reply.Problem
	session string
	viewer
}

// A viewer is what a template knows of the visitor.
type viewer struct {
	// Caller and Proof are set once the visitor is known. Proof goes in each form, and ties it to the session.
	Caller service.Caller
	Proof  string
	// Tap goes in each form too, and differs in every page that is sent. See taps.
	Tap string
}

// A handler sends a page, or takes a form.
type handler func(*visit) error

// open adds a page that needs no session. A form from another site never reaches it.
func (s *Pages) open(pattern string, serve handler) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		v := &visit{w: w, r: r, ctx: r.Context(), viewer: viewer{Tap: rand.Text()}}
		var err error
		if r.Method != http.MethodPost {
			err = serve(v)
		} else if err = s.readForm(v); err == nil {
			err = s.taps.once(v, serve)
		}
		if err == nil {
			return
		}
		v.refusal = reply.Explain(s.service.Log, err)
		if v.refusal.Status == http.StatusUnauthorized {
			err = s.signedOut(v)
		} else {
			err = show(s, v, "problem", frame[*reply.Problem]{Title: v.refusal.Title, Data: v.refusal})
		}
		if err != nil {
			reply.Explain(s.service.Log, err).Write(w, r)
		}
	})
}

func (s *Pages) readForm(v *visit) error {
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
	for _, values := range v.form {
		for i := range values { // a browser sends each line break as CR LF
			values[i] = strings.ReplaceAll(values[i], "\r\n", "\n")
		}
	}
	return nil
}

// route adds a page for a session that may perform an operation.
func (s *Pages) route(pattern string, op service.Operation, serve handler) {
	s.form(pattern, op, serve, func(v *visit) error { return v.refusal })
}

// form adds a form that performs an operation. If that is refused, the form's own page says why, with what was typed.
func (s *Pages) form(pattern string, op service.Operation, act, page handler) {
	s.open(pattern, func(v *visit) error {
		if err := s.identify(v); err != nil {
			return err
		}
		err := s.service.Authorize(v.ctx, v.Caller, op, cmp.Or(v.r.PathValue("name"), v.r.PathValue("id")))
		if err == nil {
			err = act(v)
		}
		if err == nil {
			return nil
		}
		v.refusal = reply.Explain(s.service.Log, err)
		if page(v) != nil {
			return v.refusal
		}
		return nil
	})
}

// page returns the address of the page that was asked for or, for a form, of the page that it is on.
func (v *visit) page() string {
	switch address := v.r.URL.EscapedPath(); {
	case v.r.Method != http.MethodPost:
		return v.r.URL.RequestURI()
	case strings.HasPrefix(address, "/asks/"):
		return address
	default:
		return path.Dir(address)
	}
}

// zone returns the reader's time zone, which the script leaves in a cookie. Without one it is UTC.
func (v *visit) zone() *time.Location {
	if cookie, err := v.r.Cookie("remit_zone"); err == nil {
		if zone, err := time.LoadLocation(cookie.Value); err == nil {
			return zone
		}
	}
	return time.UTC
}

// day returns the start of the day that a query's parameter names, in the reader's zone. An empty one gives zero.
func (v *visit) day(query url.Values, name string) (time.Time, error) {
	text := query.Get(name)
	if text == "" {
		return time.Time{}, nil
	}
	start, err := time.ParseInLocation(time.DateOnly, text, v.zone())
	if err != nil {
		return start, reply.Refuse(http.StatusUnprocessableEntity, "%s=%.40q is no date such as 2027-03-27", name, text)
	}
	return start, nil
}
