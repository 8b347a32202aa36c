package binding

import (
	"crypto/ed25519"
	"crypto/rand"
	"testing"

	"golang.org/x/crypto/ssh"
)

func TestWhatABindingCovers(t *testing.T) {
	s, err := Secret{Value: "x", Binding: Binding{Hosts: []string{"API.example.com.", "*.corp.test:8443", "localhost:8080", "[::1]", "10.0.0.1:80"}}}.Checked()
	if err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct {
		host                 string
		port                 int
		covered, unencrypted bool
	}{
		{"api.example.com", 443, true, false}, {"api.example.com", 8443, true, false}, {"xapi.example.com", 443, false, false},
		{"a.api.example.com", 443, false, false}, {"a.b.corp.test", 8443, true, false}, {"a.corp.test", 443, false, false},
		{"corp.test", 8443, false, false}, {"evilcorp.test", 8443, false, false}, {"localhost", 8080, true, true},
		{"localhost", 8081, false, false}, {"::1", 80, true, false}, {"10.0.0.1", 80, true, false},
	} {
		if s.Covers(tt.host, tt.port) != tt.covered || s.CoversUnencrypted(tt.host, tt.port) != tt.unencrypted {
			t.Errorf("%+v does not hold", tt)
		}
	}
	for _, host := range []string{"*", "*.*", "*.", "*.com", "*.github.io", "*example.com", "a.*.com", "@packages", "a b", "a.test:0", "a.test:99999", ""} {
		if _, err := (Secret{Value: "x", Binding: Binding{Hosts: []string{host}}}).Checked(); err == nil {
			t.Errorf("%q was accepted", host)
		}
	}
}

func TestWhichHostsAKeyKnows(t *testing.T) {
	newSigner := func() ssh.Signer {
		_, private, _ := ed25519.GenerateKey(nil)
		signer, _ := ssh.NewSignerFromKey(private)
		return signer
	}
	host, authority, revoked, stranger := newSigner(), newSigner(), newSigner(), newSigner()
	line := func(start string, s ssh.Signer) string {
		return start + string(ssh.MarshalAuthorizedKey(s.PublicKey()))
	}
	var k Key
	if err := k.readKnownHosts(line("a.test ", host) + line("@cert-authority *.test ", authority) + line("@revoked * ", revoked)); err != nil {
		t.Fatal(err)
	}
	certify := func(key, by ssh.Signer, kind uint32, until uint64) ssh.PublicKey {
		c := &ssh.Certificate{Key: key.PublicKey(), CertType: kind, ValidPrincipals: []string{"b.test"}, ValidBefore: until}
		if err := c.SignCert(rand.Reader, by); err != nil {
			t.Fatal(err)
		}
		return c
	}
	for name, tt := range map[string]struct {
		key   ssh.PublicKey
		known bool
	}{
		"listed": {host.PublicKey(), true}, "stranger": {stranger.PublicKey(), false}, "authority itself": {authority.PublicKey(), false},
		"certified":       {certify(stranger, authority, ssh.HostCert, ssh.CertTimeInfinity), true},
		"self-certified":  {certify(stranger, stranger, ssh.HostCert, ssh.CertTimeInfinity), false},
		"revoked":         {certify(revoked, authority, ssh.HostCert, ssh.CertTimeInfinity), false},
		"expired":         {certify(stranger, authority, ssh.HostCert, 1), false},
		"a user's, valid": {certify(stranger, authority, ssh.UserCert, ssh.CertTimeInfinity), false},
	} {
		if k.Knows(tt.key) != tt.known {
			t.Errorf("%s: want %v", name, tt.known)
		}
	}
}
