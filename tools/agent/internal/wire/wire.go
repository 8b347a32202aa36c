// Package wire has what the vendors' clients share: one way to send a request,
// to tell a passing failure from a lasting one, and to vet a model's calls.
package wire

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/remit-run/remit/tools/agent"
)

const (
	// Timeout bounds one request.
	Timeout = 30 * time.Minute
	// MaxOutput is the most tokens that are asked for in one reply, where a number must be given.
	MaxOutput = 16384
	// minOutput is the least that every provider accepts.
	minOutput = 16
	maxBody   = 16 << 20
	// maxStream is larger, since each few letters come in an event of their own.
	maxStream = 128 << 20
)

// OutputLimit returns the limit for a reply, and whether the step or the budget calls for it.
func OutputLimit(t agent.Transcript) (tokens int64, tight bool) {
	limit := cmp.Or(t.MaxOutput, MaxOutput)
	return int64(max(min(t.Room, limit), minOutput)), t.Room < limit || t.MaxOutput > 0
}

// A redirect is not followed, because the key would follow it.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// A Sender is an SDK's HTTP client. It turns every answer but a success into an error, for Cause to find.
type Sender struct {
	// Assemble, if set, reads a stream of events and returns the whole reply that they spell.
	// The SDK then sees the same as from a server that does not stream, with no unknown member lost.
	Assemble func(*http.Response) ([]byte, error)
}

// ErrCutStream reports a stream that ended before its reply did.
var ErrCutStream = errors.New("the stream ended before the reply did")

func (s Sender) read(resp *http.Response) ([]byte, error) {
	streamed := strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream")
	if streamed && s.Assemble != nil && resp.StatusCode < http.StatusMultipleChoices {
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxStream)
		return s.Assemble(resp)
	}
	return io.ReadAll(io.LimitReader(resp.Body, maxBody+1))
}

// Show passes a piece of a reply's text to whoever follows the transcript.
func Show(t agent.Transcript, text string) {
	if t.Live != nil && text != "" {
		t.Live(text)
	}
}

var rejected = regexp.MustCompile(`invalid_request|authentication_error|permission_error|"code": ?4(0[0-7]|22)\b`)

// Failed returns the error that a provider reports within an answer that began as a success.
func Failed(body []byte) error {
	if rejected.Match(body) {
		return Classify(http.StatusBadRequest, nil, body)
	}
	return Classify(http.StatusInternalServerError, nil, body)
}

// A refusal is an answer that would be the same the next time.
type refusal struct{ error }

// Do sends one request.
func (s Sender) Do(req *http.Request) (*http.Response, error) {
	resp, err := client.Do(req)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, &refusal{err}
	}
	if err != nil {
		return nil, err
	}
	body, err := s.read(resp)
	switch err = errors.Join(err, resp.Body.Close()); {
	case resp.StatusCode >= http.StatusMultipleChoices:
		return nil, Classify(resp.StatusCode, resp.Header, body)
	case err != nil:
		return nil, err
	case len(body) > maxBody:
		return nil, &refusal{errors.New("the answer is over 16 MiB")}
	case !json.Valid(body):
		return nil, fmt.Errorf("the answer is not JSON: %.200q", body)
	}
	resp.Header.Set("Content-Type", "application/json") // small servers do not always say so
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

// Cause returns an SDK's error as a Model should. One that no server gave, such as a broken connection, is transient.
func Cause(err error) error {
	if lasting, ok := errors.AsType[*refusal](err); ok {
		return lasting.error
	}
	if transient, ok := errors.AsType[*agent.Transient](err); ok {
		return transient
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // the address may hold a credential
	}
	return &agent.Transient{Err: err}
}

var (
	spentQuota = regexp.MustCompile(
		`(?i)insufficient_quota|billing_error|credit.balance|(spend|usage)_limit_(reached|exceeded)|` +
			`reached your specified [a-z ]*usage limits`)
	overflow = regexp.MustCompile(`(?i)context_length_exceeded|prompt is too long|maximum context length|` +
		`exceed[a-z _]*context[ _](window|size|limit|length)`)
)

// Classify returns the error for an answer that is no success.
func Classify(status int, header http.Header, body []byte) error {
	said := fmt.Errorf("HTTP %d: %.600s", status, message(body))
	switch {
	case status == http.StatusPaymentRequired || spentQuota.Match(body):
		return &refusal{fmt.Errorf("the account's quota is spent; add credit or raise its limit (%w)", said)}
	case status == http.StatusRequestEntityTooLarge || overflow.Match(body):
		return &refusal{fmt.Errorf("%w; split the task, or choose a larger model (%w)", agent.ErrOverflow, said)}
	case worthRetrying(status, header):
		return &agent.Transient{Err: said, After: retryAfter(header)}
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return &refusal{fmt.Errorf("the worker's key was refused (%w)", said)}
	case status == http.StatusNotFound || status < http.StatusBadRequest:
		return &refusal{fmt.Errorf("check the model's name and the worker's URL for it (%w)", said)}
	}
	return &refusal{said}
}

// message finds a provider's own words in the body of an error.
func message(body []byte) string {
	var nested struct{ Error struct{ Message string } }
	var flat struct{ Error, Message string }
	_, _ = json.Unmarshal(body, &nested), json.Unmarshal(body, &flat) // at most one shape fits
	return strings.Join(
		strings.Fields(cmp.Or(nested.Error.Message, flat.Message, flat.Error, string(body), "no reason given")), " ")
}

// retryAfter returns the wait that an answer asks for, up to a day, or zero.
func retryAfter(header http.Header) time.Duration {
	text := header.Get("Retry-After")
	seconds, err := strconv.ParseFloat(text, 64)
	if millis, bad := strconv.ParseFloat(header.Get("Retry-After-Ms"), 64); bad == nil {
		seconds, err = millis/1000, nil
	} else if at, bad := http.ParseTime(text); bad == nil {
		seconds, err = time.Until(at).Seconds(), nil
	}
	if err != nil || !(seconds >= 0) {
		return 0
	}
	return max(time.Duration(min(seconds, 24*60*60)*float64(time.Second)), time.Millisecond)
}

// worthRetrying decides as the vendors' SDKs do: by the x-should-retry header, or else by the status.
func worthRetrying(status int, header http.Header) bool {
	if said := header.Get("X-Should-Retry"); said == "true" || said == "false" {
		return said == "true"
	}
	return status == http.StatusRequestTimeout || status == http.StatusConflict ||
		status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}
