// Package sshagent lets a sandboxed command log in with SSH keys that stay in the worker.
package sshagent

import (
	"bytes"
	"errors"
	"fmt"
	"net"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/remit-run/remit/internal/binding"
)

// bindExtension is how a client says, and proves, which host it is talking to. See OpenSSH's PROTOCOL.agent.
const bindExtension = "session-bind@openssh.com"

var errReadOnly = errors.New("this agent only signs")

// An Agent signs logins to the known hosts of its keys, and nothing else.
type Agent struct {
	keys       []key
	knownHosts string
	tell       func(string)
}

type key struct {
	binding.Key
	ring   agent.ExtendedAgent // holds this key alone
	public *agent.Key
}

// New returns an agent for secrets that are SSH keys. It tells why it refuses, possibly from several goroutines.
func New(secrets []binding.Secret, tell func(string)) (*Agent, error) {
	a := &Agent{tell: tell}
	for _, secret := range secrets {
		k := key{ring: agent.NewKeyring().(agent.ExtendedAgent)}
		var err error
		if k.Key, err = secret.Key(); err == nil {
			err = k.ring.Add(agent.AddedKey{PrivateKey: k.Private, Comment: secret.Name})
		}
		if err != nil {
			return nil, fmt.Errorf("the secret %s: %w", secret.Name, err)
		}
		public, _ := k.ring.List() // it fails for no reason
		k.public = public[0]
		a.keys, a.knownHosts = append(a.keys, k), a.knownHosts+secret.KnownHosts+"\n"
	}
	return a, nil
}

// Serve answers one client until it hangs up.
func (a *Agent) Serve(conn net.Conn) {
	_ = agent.ServeAgent(&client{Agent: a}, conn) // it ends with an error, whatever happened
}

// A client is the agent as one connection sees it.
type client struct {
	*Agent
	host    ssh.PublicKey // nil until the client has said
	session []byte
	barred  bool
}

// Extension takes the client's word for its host only with that host's signature over the session.
func (c *client) Extension(name string, contents []byte) ([]byte, error) {
	if name != bindExtension {
		return nil, agent.ErrExtensionUnsupported
	}
	var bind struct {
		Host, Session, Signature []byte
		Forwarding               bool
	}
	var signature ssh.Signature
	err := ssh.Unmarshal(contents, &bind)
	if err == nil {
		c.host, err = ssh.ParsePublicKey(bind.Host)
	}
	if err == nil {
		err = errors.Join(ssh.Unmarshal(bind.Signature, &signature), c.host.Verify(bind.Session, &signature))
	}
	if err == nil && (bind.Forwarding || c.session != nil) {
		c.tell("the SSH agent cannot be forwarded; reach a further host with ssh -J")
		err = errReadOnly
	}
	c.session, c.barred = bind.Session, c.barred || err != nil
	return nil, err
}

// usable returns the keys that may be offered to the client's host, or all of them if it has yet to name one.
func (c *client) usable() (keys []key) {
	if c.barred {
		return nil
	}
	for _, k := range c.keys {
		if c.host == nil || k.Knows(c.host) {
			keys = append(keys, k)
		}
	}
	if keys == nil {
		c.tell(fmt.Sprintf("no SSH key of this step's is for the host whose key is %s; "+
			"to permit it, add the host to the file of `remit secret set NAME --ssh --known-hosts FILE`",
			ssh.FingerprintSHA256(c.host)))
	}
	return keys
}

func (c *client) List() (public []*agent.Key, _ error) {
	for _, k := range c.usable() {
		public = append(public, k.public)
	}
	return public, nil
}

func (c *client) Sign(public ssh.PublicKey, data []byte) (*ssh.Signature, error) {
	return c.SignWithFlags(public, data, 0)
}

func (c *client) SignWithFlags(public ssh.PublicKey, data []byte, flags agent.SignatureFlags) (*ssh.Signature, error) {
	if c.host == nil || !c.isLogin(data) {
		c.tell("the SSH agent signs only a login, for a client that says which host it is for, " +
			"as OpenSSH does from 8.9 on")
		return nil, errors.New("it is not a login to a known host")
	}
	for _, k := range c.usable() {
		if bytes.Equal(k.public.Blob, public.Marshal()) {
			return k.ring.SignWithFlags(public, data, flags)
		}
	}
	return nil, errors.New("the key is not for this host")
}

// isLogin reports whether data is a request to log in within the client's session, as RFC 4252 lays it out.
func (c *client) isLogin(data []byte) bool {
	const userAuthRequest = 50
	var login struct {
		Session []byte
		Type    uint8
		Rest    []byte `ssh:"rest"`
	}
	return ssh.Unmarshal(data, &login) == nil && login.Type == userAuthRequest && bytes.Equal(login.Session, c.session)
}

func (*client) Add(agent.AddedKey) error       { return errReadOnly }
func (*client) Remove(ssh.PublicKey) error     { return errReadOnly }
func (*client) RemoveAll() error               { return errReadOnly }
func (*client) Lock([]byte) error              { return errReadOnly }
func (*client) Unlock([]byte) error            { return errReadOnly }
func (*client) Signers() ([]ssh.Signer, error) { return nil, errReadOnly }
