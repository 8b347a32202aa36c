package pages

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/server/internal/reply"
)

const htmlType = "text/html; charset=utf-8"

// A frame is a page's data, with what surrounds it.
type frame[T any] struct {
	viewer
	Title string
	// Tab is the path of the tab that the page belongs to.
	Tab string
	// Live is how many seconds the page waits before it looks for changes. Zero means that it has none to come.
	Live int
	// Refusal says why the form that was sent had no effect, and Typed is what it held.
	Refusal *reply.Problem
	Typed   url.Values
	// Address is where the page is fetched again, if it answers a form.
	Address string
	Data    T
}

// show sends a page. It escapes control and invisible characters in the whole of it, so that no template can forget to.
func show[T any](s *Pages, v *visit, name string, f frame[T]) error {
	f.viewer, f.Refusal, f.Typed = v.viewer, v.refusal, v.form
	if v.r.Method == http.MethodPost {
		f.Address = s.public.Path + v.page()
	}
	var page strings.Builder
	if err := s.templates.ExecuteTemplate(&page, name, f); err != nil {
		return fmt.Errorf("render the page %s: %w", name, err)
	}
	v.w.Header().Set("Content-Type", htmlType)
	if v.refusal != nil {
		v.refusal.Head(v.w, v.r, htmlType)
	}
	_, _ = io.WriteString(v.w, plain.Text(page.String())) // the visitor may have gone
	return nil
}

// goTo ends a form that has had its effect.
func (s *Pages) goTo(v *visit, path string, err error) error {
	if err == nil {
		http.Redirect(v.w, v.r, s.public.Path+path, http.StatusSeeOther)
	}
	return err
}
