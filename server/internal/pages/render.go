package pages

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/remit-run/remit/internal/plain"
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
	Data T
}

// render escapes control and invisible characters in the whole page, so that no template can forget to.
func render[T any](s *Site, name string, f frame[T]) ([]byte, error) {
	var page strings.Builder
	if err := s.templates.ExecuteTemplate(&page, name, f); err != nil {
		return nil, fmt.Errorf("render the page %s: %w", name, err)
	}
	return []byte(plain.Text(page.String())), nil
}

func show[T any](s *Site, v *visit, name string, f frame[T]) error {
	f.viewer = v.viewer
	text, err := render(s, name, f)
	if err == nil {
		v.w.Header().Set("Content-Type", htmlType)
		_, _ = v.w.Write(text) // the visitor may have gone
	}
	return err
}

// goTo ends a form that has had its effect.
func (s *Site) goTo(v *visit, path string, err error) error {
	if err == nil {
		http.Redirect(v.w, v.r, s.public.Path+path, http.StatusSeeOther)
	}
	return err
}
