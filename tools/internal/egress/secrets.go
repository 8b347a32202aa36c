package egress

import (
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/binding"
	"github.com/remit-run/remit/internal/mask"
	"github.com/remit-run/remit/jobctx"
)

// Secrets are the bound secrets of one call. A nil *Secrets has none.
type Secrets struct {
	Bound []binding.Secret
	// Authority signs the certificates with which a command's TLS to their hosts is ended. Only a proxy needs it.
	Authority *Authority
	// Judge, if set, returns why a request to one of their hosts may not be sent, or nil.
	Judge func(jobctx.Subject) error
	// Tell, if set, is told why a request was refused, or went without its secret.
	Tell func(string)
}

// A deniedError is a request that was not sent.
type deniedError struct{ error }

func (s *Secrets) covers(host string, port int) bool {
	return s != nil && slices.ContainsFunc(s.Bound, func(secret binding.Secret) bool {
		return secret.Covers(host, port)
	})
}

func (s *Secrets) tell(text string) {
	if s.Tell != nil {
		s.Tell(text)
	}
}

// exchange judges a request to a bound host, sends it with the secrets in it, and hides them in the reply.
func (s *Secrets) exchange(req *http.Request, r route, send http.RoundTripper) (*http.Response, error) {
	var masker *mask.Masker
	req = req.Clone(httptrace.WithClientTrace(req.Context(), &httptrace.ClientTrace{
		Got1xxResponse: func(_ int, early textproto.MIMEHeader) error {
			blankHeader(masker, http.Header(early))
			return nil
		},
	}))
	if err := s.judge(req); err != nil {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		s.tell(err.Error())
		return nil, deniedError{err}
	}
	masker = masker.With(s.fill(req, r)...)
	// The reply must be one that can be searched.
	req.Header.Del("Upgrade")
	req.Header.Del("Connection")
	req.Header.Set("Accept-Encoding", "identity")
	response, err := send.RoundTrip(req)
	if errors.Is(err, errPrivate) {
		return nil, err
	}
	if err == nil {
		err = searchable(response)
	}
	if err != nil { // it may quote the reply
		err = errors.New(masker.Text(err.Error()))
		s.tell(fmt.Sprintf("a request to %s failed: %v", r.address(), err))
		return nil, err
	}
	blankHeader(masker, response.Header)
	response.Status = masker.Blank(response.Status)
	response.Body = &blankedBody{masker.Blanking(response.Body), response.Body, masker, response}
	return response, nil
}

// judge gives the request the one spelling that is both judged and sent.
func (s *Secrets) judge(req *http.Request) error {
	if err := Canonicalise(req.URL); err != nil || s.Judge == nil {
		return err
	}
	methods := []string{req.Method}
	for _, name := range []string{"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"} {
		methods = append(methods, req.Header.Values(name)...) // many servers take these for the method
	}
	for _, method := range methods {
		if err := s.Judge(Subject(strings.ToUpper(method), req.URL)); err != nil {
			return err
		}
	}
	return nil
}

// fill replaces placeholders in a request's headers, and returns all that the reply must not show.
func (s *Secrets) fill(req *http.Request, r route) (hidden []string) {
	var pairs []string
	for _, secret := range s.Bound {
		hidden = append(hidden, secret.Value)
		switch {
		case !secret.Covers(r.host, r.port):
		case req.URL.Scheme == "https" || secret.CoversUnencrypted(r.host, r.port):
			pairs = append(pairs, binding.Placeholder(secret.Name), secret.Value)
		case Carries(req.Header, secret.Name):
			s.tell(fmt.Sprintf("%s got only the placeholder of %s, because the request was not encrypted; use https",
				r.address(), secret.Name))
		}
	}
	replacer := strings.NewReplacer(pairs...)
	for _, values := range req.Header {
		for i, value := range values {
			values[i] = replacer.Replace(value)
			if credentials, ok := basic(value); ok && replacer.Replace(credentials) != credentials {
				encoded := base64.StdEncoding.EncodeToString([]byte(replacer.Replace(credentials)))
				values[i], hidden = "Basic "+encoded, append(hidden, encoded)
			}
		}
	}
	return hidden
}

// basic returns the "user:password" of a header's value, if it holds Basic credentials.
func basic(value string) (credentials string, ok bool) {
	scheme, encoded, _ := strings.Cut(value, " ")
	decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(encoded), ""))
	return string(decoded), err == nil && strings.EqualFold(scheme, "Basic")
}

// Carries reports whether a request's header holds the placeholder of a secret.
func Carries(header http.Header, name string) bool {
	for _, values := range header {
		for _, value := range values {
			if credentials, _ := basic(value); strings.Contains(value+" "+credentials, binding.Placeholder(name)) {
				return true
			}
		}
	}
	return false
}

// searchable unpacks a reply that came compressed although that was not asked for, or else discards it.
func searchable(response *http.Response) (err error) {
	encoding := strings.ToLower(strings.Join(response.Header.Values("Content-Encoding"), ", "))
	switch {
	case response.StatusCode == http.StatusSwitchingProtocols:
		err = errors.New("the host switched to another protocol, in which a secret cannot be masked")
	case encoding == "" || encoding == "identity" || response.ContentLength == 0 ||
		response.Request.Method == http.MethodHead:
		return nil
	case encoding == "gzip":
		var unpacked io.Reader
		if unpacked, err = gzip.NewReader(response.Body); err == nil {
			response.Body = struct {
				io.Reader
				io.Closer
			}{unpacked, response.Body}
			response.ContentLength = -1
			response.Header.Del("Content-Encoding")
			response.Header.Del("Content-Length")
			return nil
		}
	default:
		err = fmt.Errorf("the reply has the encoding %.40q, in which a secret cannot be masked", encoding)
	}
	_ = response.Body.Close()
	return err
}

func blankHeader(masker *mask.Masker, header http.Header) {
	for _, values := range header {
		for i := range values {
			values[i] = masker.Blank(values[i])
		}
	}
}

// A blankedBody hides secrets in a reply's body, and in the trailer that is there once it has been read.
type blankedBody struct {
	text io.Reader
	io.Closer
	masker   *mask.Masker
	response *http.Response
}

func (b *blankedBody) Read(p []byte) (int, error) {
	n, err := b.text.Read(p)
	if err == nil {
		return n, nil
	}
	blankHeader(b.masker, b.response.Trailer)
	if b.masker.Holds(err.Error()) {
		err = errors.New(b.masker.Text(err.Error()))
	}
	return n, err
}
