// Package wire has what the vendors' clients share: one way to send a request,
// to tell a passing failure from a lasting one, and to vet a model's calls.
package wire

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/remit-run/remit/tools/agent"
)

const (
	// timeout bounds one request.
	timeout = 30 * time.Minute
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

// Show passes a piece of a reply's text to whoever follows the transcript.
func Show(t agent.Transcript, text string) {
	if t.Live != nil && text != "" {
		t.Live(text)
	}
}

// Transientf returns an error that is worth another try.
func Transientf(format string, args ...any) error {
	return &agent.Transient{Err: fmt.Errorf(format, args...)}
}

var rejected = regexp.MustCompile(`invalid_request|authentication_error|permission_error|"code": ?4(0[0-7]|22)\b`)

// Failed returns the error that a provider reports within an answer that began as a success.
func Failed(body []byte) error {
	if rejected.Match(body) {
		return Classify(http.StatusBadRequest, nil, body)
	}
	return Classify(http.StatusInternalServerError, nil, body)
}

var (
	spentQuota = regexp.MustCompile(
		`(?i)insufficient_quota|billing_error|credit.balance|(spend|usage)_limit_(reached|exceeded)|` +
			`reached your specified [a-z ]*usage limits`)
	overflow = regexp.MustCompile(`(?i)context_length_exceeded|prompt is too long|maximum context length|` +
		`exceed[a-z _]*context[ _](window|size|limit|length)`)
)

// Classify returns the error for an answer that is no success. It is an *agent.Transient if another try may work.
func Classify(status int, header http.Header, body []byte) error {
	said := fmt.Errorf("HTTP %d: %.600s", status, message(body))
	switch {
	case status == http.StatusPaymentRequired || spentQuota.Match(body):
		return fmt.Errorf("the account's quota is spent; add credit or raise its limit (%w)", said)
	case status == http.StatusRequestEntityTooLarge || overflow.Match(body):
		return fmt.Errorf("%w; split the task, or choose a larger model (%w)", agent.ErrOverflow, said)
	case worthRetrying(status, header):
		return &agent.Transient{Err: said, After: retryAfter(header)}
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fmt.Errorf("the worker's key was refused (%w)", said)
	case status == http.StatusNotFound || status < http.StatusBadRequest:
		return fmt.Errorf("check the model's name and the worker's URL for it (%w)", said)
	}
	return said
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
