package notify

import (
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// maxRetryAfter keeps one wrong header from silencing a target for days.
const maxRetryAfter = time.Hour

// A busyError says that an endpoint asked to be left alone for a time.
type busyError struct{ wait time.Duration }

func (e busyError) Error() string {
	return fmt.Sprintf("the endpoint is busy, and asks for a wait of %v", e.wait.Round(time.Second))
}

// A transport turns into errors the answers that a client would mistake: a
// redirect that would drop the message, and a refusal with Retry-After.
type transport struct {
	next http.RoundTripper
	// refused, if set, is told each such error. Most services reduce it to text, and some overlook it.
	refused func(error)
}

// Client returns an HTTP client for a Target's Send. An Outbox understands its errors.
func Client() *http.Client { return &http.Client{Transport: transport{next: http.DefaultTransport}} }

func (t transport) RoundTrip(req *http.Request) (*http.Response, error) {
	res, err := t.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if err = refusalIn(res, req, time.Now()); err == nil {
		return res, nil
	}
	_ = res.Body.Close() // nothing in it matters
	if t.refused != nil {
		t.refused(err)
	}
	return nil, err
}

func refusalIn(res *http.Response, req *http.Request, now time.Time) error {
	switch status := res.StatusCode; {
	case status >= http.StatusBadRequest:
		if wait := retryAfter(res.Header.Get("Retry-After"), now); wait > 0 {
			return busyError{wait}
		}
	case status >= http.StatusMultipleChoices:
		keepsBody := status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
		repeatable := req.Body == nil || req.GetBody != nil
		if !keepsBody || !repeatable || res.Header.Get("Location") == "" {
			return fmt.Errorf("the endpoint answers with the redirect %d, which would lose the message; "+
				"give the target its final address", status)
		}
	}
	return nil
}

// retryAfter reads seconds or a date. It returns no more than zero for anything else.
func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseFloat(header, 64); err == nil && seconds > 0 {
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	if date, err := http.ParseTime(header); err == nil {
		return min(date.Sub(now), maxRetryAfter)
	}
	return 0
}
