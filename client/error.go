package client

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
)

// An Error wraps one of these, if one fits it.
var (
	ErrNotFound  = refusal.ErrNotFound
	ErrConflict  = refusal.ErrConflict
	ErrInvalid   = refusal.ErrInvalid
	ErrForbidden = refusal.ErrForbidden
)

// An Error is a server's refusal.
type Error struct {
	// Status is the HTTP status, and Detail says the cause and the remedy.
	Status int
	Detail string
	// RetryAfter is set if the same request is worth making again after that time.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Detail }

// Unwrap returns the kind of refusal, or nil.
func (e *Error) Unwrap() error {
	switch e.Status {
	case http.StatusNotFound:
		return ErrNotFound
	case http.StatusConflict:
		return ErrConflict
	case http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusRequestEntityTooLarge:
		return ErrInvalid
	case http.StatusUnauthorized, http.StatusForbidden:
		return ErrForbidden
	}
	return nil
}

// refusal reads an answer that is no success.
func (c *Client) refusal(res *http.Response, body []byte) error {
	seconds, _ := strconv.Atoi(res.Header.Get("Retry-After")) // most answers have none
	e := &Error{Status: res.StatusCode, RetryAfter: time.Duration(seconds) * time.Second}
	var problem struct {
		Detail string
		Errors []struct{ Location, Message string }
	}
	if json.Unmarshal(body, &problem) != nil || problem.Detail == "" {
		return unreachable{c.base, fmt.Errorf("it answers %s, and not as a Remit server does", res.Status)}
	}
	e.Detail = problem.Detail
	if len(problem.Errors) > 0 {
		e.Detail += ": " + problem.Errors[0].Location + ": " + problem.Errors[0].Message
	}
	level, _ := strconv.Atoi(res.Header.Get(resource.LevelHeader)) // the first release sends none
	unknown := len(problem.Errors) > 0 || res.StatusCode == http.StatusMethodNotAllowed ||
		strings.HasPrefix(problem.Detail, "there is no such route")
	switch {
	case level < resource.Level && unknown:
		return fmt.Errorf("the server at %s runs an older version of Remit, which does not know this request; "+
			"upgrade it, or use a remit of its version", c.base)
	case res.StatusCode == http.StatusUnauthorized && c.token == "":
		e.Detail = "the server needs a token; set REMIT_TOKEN to one that `remit token create` made there"
	}
	return e
}

// unreachable reports that no Remit server answered.
type unreachable struct {
	server string
	cause  error
}

func (e unreachable) Error() string {
	cause := e.cause
	if inner, ok := errors.AsType[*url.Error](cause); ok {
		cause = inner.Err // it would repeat the address
	}
	remedy := "check the address, and that `remit serve` runs there"
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](cause); untrusted {
		remedy = "add the authority that signed its certificate to those that this machine trusts " +
			"(on Linux, SSL_CERT_FILE can name it)"
	} else if _, invalid := errors.AsType[*tls.CertificateVerificationError](cause); invalid {
		remedy = "use the name that its certificate is for, or have the certificate renewed"
	} else if errors.Is(cause, http.ErrSchemeMismatch) {
		remedy = "give the server a certificate, or use http:// on loopback"
	}
	return fmt.Sprintf("cannot reach the server at %s: %v; %s", e.server, cause, remedy)
}

func (e unreachable) Unwrap() error { return e.cause }
