package binding

import (
	"bytes"
	"crypto"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
)

// MaxKnownHosts bounds the text of a known-hosts file, in bytes.
const MaxKnownHosts = 256 << 10

const keyscan = "make one with `ssh-keyscan HOST > FILE`, and compare its keys with those that the host's owner gives"

// A Key is an SSH key, with the hosts that it may log in to.
type Key struct {
	Private crypto.PrivateKey

	hosts, authorities, revoked []ssh.PublicKey
}

// Key reads a secret that is an SSH key.
func (s Secret) Key() (Key, error) {
	private, err := ssh.ParseRawPrivateKey([]byte(s.Value))
	if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
		return Key{}, errors.New("the key has a passphrase: remove it from a copy with `ssh-keygen -p -N '' -f COPY`")
	}
	if err == nil {
		_, err = ssh.NewSignerFromKey(private)
	}
	if err != nil { // its text could quote the value
		return Key{}, errors.New(
			"the value is not an SSH private key: pass a file such as id_ed25519, not id_ed25519.pub")
	}
	key := Key{Private: private}
	return key, key.readKnownHosts(s.KnownHosts)
}

func (k *Key) readKnownHosts(text string) error {
	if len(text) > MaxKnownHosts || strings.ContainsRune(text, 0) || strings.ToValidUTF8(text, "") != text {
		return errors.New(
			"the known-hosts file must be text of at most 256 KiB: keep only the hosts that this key is for")
	}
	lists := map[string]*[]ssh.PublicKey{"": &k.hosts, "cert-authority": &k.authorities, "revoked": &k.revoked}
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		words := strings.Fields(line) // the parser refuses a long comment, which ssh does not
		marker, _, key, _, _, err := ssh.ParseKnownHosts([]byte(strings.Join(words[:min(len(words), 4)], " ")))
		if err != nil || lists[marker] == nil {
			return fmt.Errorf("line %d of the known-hosts file is not a host and its key: %s", i+1, keyscan)
		}
		*lists[marker] = append(*lists[marker], key)
	}
	if len(k.hosts)+len(k.authorities) == 0 {
		return errors.New("an SSH key needs --known-hosts FILE, with at least one host in it: " + keyscan)
	}
	return nil
}

// Knows reports whether a host's key is a known one, or a valid certificate from a known authority.
func (k Key) Knows(host ssh.PublicKey) bool {
	among := func(keys []ssh.PublicKey, key ssh.PublicKey) bool {
		return slices.ContainsFunc(keys, func(one ssh.PublicKey) bool {
			return bytes.Equal(one.Marshal(), key.Marshal())
		})
	}
	certificate, certified := host.(*ssh.Certificate)
	if certified {
		host = certificate.Key
	}
	if among(k.revoked, host) || certified && among(k.revoked, certificate.SignatureKey) {
		return false
	}
	if among(k.hosts, host) {
		return true
	}
	if !certified || certificate.CertType != ssh.HostCert || !among(k.authorities, certificate.SignatureKey) {
		return false
	}
	name := "" // an agent is not told which name the client asked for
	if len(certificate.ValidPrincipals) > 0 {
		name = certificate.ValidPrincipals[0]
	}
	return new(ssh.CertChecker).CheckCert(name, certificate) == nil
}
