// Package reply reads requests within limits, and turns errors into HTTP answers.
package reply

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"strconv"

	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/server/internal/service"
)

// A Problem is a refusal, in the form of RFC 9457.
type Problem struct {
	Status int    `json:"status"`
	Title  string `json:"title"`
	Detail string `json:"detail"`
	// Saved is present, and false, where overrides were refused.
	Saved *bool `json:"saved,omitempty"`
	// RetryAfter is set, in seconds, if the same request is worth making again.
	RetryAfter int `json:"-"`

	bearer bool // a token would help
}

// maxDetail has room for all the faults that a file is refused with.
const maxDetail = 8 << 10

// Refuse returns a problem with a status. A long detail, which can only be a quote of the request, is cut.
func Refuse(status int, format string, args ...any) *Problem {
	detail := plain.Cut(fmt.Sprintf(format, args...), maxDetail)
	return &Problem{Status: status, Title: http.StatusText(status), Detail: detail}
}

// Error returns the detail.
func (p *Problem) Error() string { return p.Detail }

// GetStatus implements huma.StatusError.
func (p *Problem) GetStatus() int { return p.Status }

// GetHeaders implements huma.HeadersError.
func (p *Problem) GetHeaders() http.Header {
	header := http.Header{}
	if p.RetryAfter > 0 {
		header.Set("Retry-After", strconv.Itoa(p.RetryAfter))
	}
	if p.bearer {
		header.Set("WWW-Authenticate", `Bearer realm="remit"`)
	}
	return header
}

// ContentType implements huma.ContentTypeFilter.
func (p *Problem) ContentType(string) string { return "application/problem+json" }

// Explain returns the problem for an error.
// One that is not the caller's fault goes to the log instead of to the caller.
func Explain(log *slog.Logger, err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	if _, ok := errors.AsType[*service.TooFastError](err); ok {
		p := Refuse(http.StatusTooManyRequests, "%v", err)
		p.RetryAfter = 1
		return p
	}
	_, file := errors.AsType[*config.Error](err)
	switch {
	case errors.Is(err, service.ErrNotSaved):
		p := Refuse(http.StatusForbidden, "%v", err)
		p.Saved = new(false)
		return p
	case errors.Is(err, refusal.ErrForbidden):
		return Refuse(http.StatusForbidden, "%v", err)
	case errors.Is(err, refusal.ErrNotFound):
		return Refuse(http.StatusNotFound, "%v", err)
	case errors.Is(err, refusal.ErrConflict):
		return Refuse(http.StatusConflict, "%v", err)
	case file || errors.Is(err, refusal.ErrInvalid):
		return Refuse(http.StatusUnprocessableEntity, "%v", err)
	case !errors.Is(err, context.Canceled):
		log.Error("a request failed", "error", plain.Cut(err.Error(), maxDetail))
	}
	return Refuse(http.StatusServiceUnavailable, "the server could not do that; its log says why")
}

// Head starts the answer for a problem.
func (p *Problem) Head(w http.ResponseWriter, r *http.Request, contentType string) {
	if r.ContentLength != 0 && r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close") // or the answer would wait for the rest of the body
	}
	maps.Copy(w.Header(), p.GetHeaders())
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(p.Status)
}

// Write sends the problem as JSON.
func (p *Problem) Write(w http.ResponseWriter, r *http.Request) {
	p.Head(w, r, p.ContentType(""))
	_ = json.NewEncoder(w).Encode(p) // the caller may have gone
}

// JSON sends a value.
func JSON[T any](w http.ResponseWriter, value T) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(value) // the caller may have gone
}
