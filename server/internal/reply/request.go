package reply

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/server/internal/service"
)

// A Limit bounds a request's body.
type Limit struct {
	Bytes int64
	Time  time.Duration
}

// The limits of a batch, and of any other request.
var (
	Batch = Limit{16 << 20, time.Minute}
	Usual = Limit{1 << 20, 5 * time.Second}
)

// Read returns a request's whole body, or a *Problem that names the limit.
func (l Limit) Read(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	tooLarge := func() error {
		return Refuse(http.StatusRequestEntityTooLarge, "the body is over the limit of %d MiB", l.Bytes>>20)
	}
	switch {
	case r.ContentLength == 0:
		return nil, nil
	case r.ContentLength > l.Bytes:
		return nil, tooLarge()
	}
	if err := http.NewResponseController(w).SetReadDeadline(time.Now().Add(l.Time)); err != nil {
		return nil, err
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, l.Bytes+1))
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		return nil, Refuse(http.StatusRequestTimeout, "the body did not arrive within %v", l.Time)
	case err != nil:
		return nil, Refuse(http.StatusBadRequest, "the body cannot be read: %v", err)
	case int64(len(body)) > l.Bytes:
		return nil, tooLarge()
	}
	return body, nil
}

// Query returns a request's query, or a *Problem if part of it would be passed over: no parameter here takes a list.
func Query(r *http.Request) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, Refuse(http.StatusBadRequest, "the query cannot be read: %v; join its parameters with &", err)
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if n := len(query[name]); n > 1 {
			return nil, Refuse(http.StatusUnprocessableEntity,
				"the query parameter %.40q is given %d times; give it once", name, n)
		}
	}
	return query, nil
}

// IsText reports whether every database can hold a string: it is UTF-8, without NUL.
func IsText(s string) bool { return utf8.ValidString(s) && !strings.ContainsRune(s, 0) }

// TokenHolder returns the caller that a request's token stands for.
func TokenHolder(svc *service.Service, r *http.Request) (service.Caller, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	why := "this needs a token, as `Authorization: Bearer TOKEN`"
	if strings.EqualFold(scheme, "Bearer") {
		by, err := svc.TokenHolder(r.Context(), strings.TrimSpace(token))
		if !errors.Is(err, refusal.ErrNotFound) {
			return by, err
		}
		why = err.Error()
	}
	problem := Refuse(http.StatusUnauthorized, "%s; `remit token create` makes one", why)
	problem.bearer = true
	return service.Caller{}, problem
}
