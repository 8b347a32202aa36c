package egress

import (
	"errors"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
)

const (
	// bulky is the size from which a reply is worth the connection that pourBody uses up.
	bulky = 8 << 20
	// readAhead is more than a transport reads past a reply's header.
	readAhead = 32 << 10
)

var (
	errServed = errors.New("the reply has been sent")
	silent    = log.New(io.Discard, "", 0)
)

// forward sends on a request that has an absolute URL.
func (g Guard) forward(w http.ResponseWriter, req *http.Request) {
	var plain *net.TCPConn // the server's connection, unless it is encrypted
	trace := &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { plain, _ = got.Conn.(*net.TCPConn) }}
	proxy := httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.Host, r.Out.URL.RawQuery = "", r.In.URL.RawQuery
			if r.Out.Header.Get("Accept-Encoding") == "" {
				r.Out.Header.Set("Accept-Encoding", "identity") // or the transport would unpack the reply
			}
		},
		ModifyResponse: func(reply *http.Response) error {
			_, searched := reply.Body.(*blankedBody)
			if plain == nil || searched || reply.ContentLength < bulky || reply.StatusCode != http.StatusOK ||
				req.Method != http.MethodGet {
				return nil
			}
			pourBody(w, reply, plain)
			return errServed
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			if !errors.Is(err, errServed) {
				breakOff(w, req, err)
			}
		},
		Transport: g.Transport(), FlushInterval: -1, ErrorLog: silent,
	}
	proxy.ServeHTTP(w, req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
}

// pourBody sends a reply whose length is known straight from its connection, so that the kernel moves the data.
// If that breaks off, the client finds the reply shorter than its length.
func pourBody(w http.ResponseWriter, reply *http.Response, from *net.TCPConn) {
	defer func() { _ = from.Close() }() // the transport has lost its place in it
	maps.Copy(w.Header(), reply.Header)
	w.WriteHeader(reply.StatusCode)
	start := make([]byte, readAhead)
	n, err := reply.Body.Read(start)
	if _, unsent := w.Write(start[:n]); err == nil && unsent == nil {
		_, _ = io.CopyN(w, from, reply.ContentLength-int64(n))
	}
}
