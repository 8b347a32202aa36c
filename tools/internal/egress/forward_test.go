package egress

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"testing"

	"github.com/remit-run/remit/internal/binding"
)

func TestALargeReplyArrivesWholeOrIsSeenToBreakOff(t *testing.T) {
	const token = "tok-4f9a17c2e8b35d60"
	body := make([]byte, bulky+12345)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	copy(body[bulky:], token)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		if req.URL.Path == "/short" {
			_, _ = w.Write(body[:bulky])
		} else {
			_, _ = w.Write(body)
		}
	}))
	defer server.Close()
	bound := &Secrets{Bound: []binding.Secret{{Name: "T", Value: token, Binding: binding.Binding{Hosts: []string{"127.0.0.1"}}}}}
	for secrets, want := range map[*Secrets][]byte{nil: body, bound: bytes.Replace(body, []byte(token), bytes.Repeat([]byte("*"), len(token)), 1)} {
		proxy := httptest.NewServer(Guard{Upstream: direct, Secrets: secrets, Allow: func(string, int) Access { return Private }}.Handler())
		through, _ := url.Parse(proxy.URL)
		client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(through)}}
		for _, path := range []string{"/", "/", "/short", "/"} {
			reply, err := client.Get(server.URL + path)
			if err != nil {
				t.Fatal(err)
			}
			got, err := io.ReadAll(reply.Body)
			if short := path == "/short"; short != (err != nil) || !short && !bytes.Equal(got, want) {
				t.Errorf("%s, with secrets %v: got %d bytes, %v", path, secrets != nil, len(got), err)
			}
		}
		proxy.Close()
	}
}

func TestTheProxysOwnReplyIsNeverWhole(t *testing.T) {
	listed, _ := counting(t)
	other, _ := counting(t)
	through, _ := url.Parse(serve(t, only(listed, Private).Handler()).URL)
	client := &http.Client{Transport: &http.Transport{Proxy: http.ProxyURL(through)}}
	listed.Close()
	for target, status := range map[string]int{other.URL: http.StatusForbidden, listed.URL: http.StatusBadGateway} {
		reply, err := client.Get(target)
		if err != nil {
			t.Fatal(err)
		}
		text, err := io.ReadAll(reply.Body)
		if reply.StatusCode != status || !bytes.HasPrefix(text, []byte("remit: ")) || err == nil {
			t.Errorf("want %d and a reason that breaks off, got %s, %q, %v", status, reply.Status, text, err)
		}
	}
}
