package sandbox

import (
	"bytes"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/remit-run/remit/internal/binding"
	"github.com/remit-run/remit/tools/internal/egress"
)

const transferSize = 1 << 30

// BenchmarkTransfer has curl fetch 1 GiB from loopback, on the host and through the sandbox in turn.
// It reports the median of their ratio, and the most that the worker's heap and stacks grew.
func BenchmarkTransfer(b *testing.B) {
	block := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(block)
	listener, err := net.Listen("tcp", "127.0.0.9:0")
	must(b, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(transferSize))
			for range transferSize / len(block) {
				_, _ = w.Write(block)
			}
		}),
	}}
	server.Start()
	defer server.Close()
	fetch := func(c Command, options ...string) time.Duration {
		var size bytes.Buffer
		c.Args = append([]string{"curl", "-sS", "-o", "/dev/null", "-w", "%{size_download}", server.URL}, options...)
		c.Env, c.Output = []string{"PATH=/usr/bin:/bin"}, &size
		began := time.Now()
		if _, err := Run(b.Context(), c); err != nil || size.String() != strconv.Itoa(transferSize) {
			b.Fatalf("%v: %s", err, &size)
		}
		return time.Since(began)
	}
	bound := &egress.Secrets{Bound: []binding.Secret{
		{Name: "TOKEN", Value: "tok-4f9a17c2e8b35d60", Binding: binding.Binding{Hosts: []string{listener.Addr().String()}}},
	}}
	for _, way := range []struct {
		name    string
		options []string
		secrets *egress.Secrets
	}{{"tcp", []string{"--noproxy", "*"}, nil}, {"tunnel", []string{"--proxytunnel"}, nil}, {"proxy", nil, nil}, {"bound", nil, bound}} {
		for _, mechanism := range []Mechanism{Namespaces, Landlock} {
			b.Run(way.name+"/"+string(mechanism), func(b *testing.B) {
				guard := egress.Guard{
					Allow: func(string, int) egress.Access { return egress.Private }, Secrets: way.secrets,
					Upstream: func(*url.URL) (*url.URL, error) { return nil, nil },
				}
				confined := Command{Mechanism: mechanism, Proxy: guard.Handler(), Network: &egress.Direct{Guard: guard}}
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				var ratios, speeds []float64
				for range 5 {
					direct, through := fetch(Command{Host: true}), fetch(confined, way.options...)
					ratios, speeds = append(ratios, float64(direct)/float64(through)), append(speeds, 1024/through.Seconds())
				}
				runtime.ReadMemStats(&after)
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(slices.Sorted(slices.Values(ratios))[2], "x-direct")
				b.ReportMetric(slices.Sorted(slices.Values(speeds))[2], "MiB/s")
				b.ReportMetric(float64(after.Sys-before.Sys)/(1<<20), "MiB-grown")
			})
		}
	}
}
