package tools

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/remit-run/remit/internal/binding"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/tools/internal/egress"
	"github.com/remit-run/remit/tools/internal/sandbox"
	"github.com/remit-run/remit/tools/internal/sshagent"
	"github.com/remit-run/remit/tools/internal/toolchain"
)

// httpTool is the tool whose rules also apply to a command's requests to a host that a secret is bound to.
const httpTool jobctx.ToolName = "http"

// fetchSecrets gives the call the secrets that it names: the value of a plain one, and a placeholder for a bound one.
func (c *Call) fetchSecrets(ctx context.Context) (err error) {
	s, r := c.session, c.decision
	c.secrets = make(map[string]string, len(r.secrets))
	for _, name := range r.secrets {
		value, supplied := s.host.policy.Secrets[name]
		secret := binding.Secret{Name: name, Value: value}
		if !supplied {
			if secret, err = s.claim.Secrets.Secret(ctx, name); err != nil {
				return err
			}
		}
		if !s.masker.Holds(secret.Value) {
			s.masker, c.masker = s.masker.With(secret.Value), c.masker.With(secret.Value)
		}
		switch {
		case secret.Plain():
			c.secrets[name] = secret.Value
		case secret.SSH && r.late:
			return refuseSecret(r.Tool, name, "is an SSH key, which only a shell step can use")
		case secret.SSH:
			c.keys = append(c.keys, secret)
		default:
			c.secrets[name], c.bound = binding.Placeholder(name), append(c.bound, secret)
		}
	}
	return nil
}

func refuseSecret(tool jobctx.ToolName, name, why string) error {
	return denial(tool, jobctx.Verdict{
		Action: jobctx.Deny, Layer: jobctx.WorkerLayer, Rule: "bound secret", Reason: "the secret " + name + " " + why,
	})
}

// BindSecret lets the call's later commands and requests use a credential of the tool's own at some hosts,
// as they would a stored secret that is bound to them. It returns the placeholder, which is also in the commands'
// variable of that name. The hosts must be in the network scope all the same.
func (c *Call) BindSecret(name, value string, hosts ...string) (placeholder string, err error) {
	if !c.live() {
		return "", errClosed
	}
	secret, err := binding.Secret{Name: name, Value: value, Binding: binding.Binding{Hosts: hosts}}.Checked()
	if err != nil {
		return "", fmt.Errorf("bind %s: %w", name, err)
	}
	if _, taken := c.secrets[name]; taken || secret.Plain() || value == "" {
		return "", fmt.Errorf("bind %s: it needs a value, a host, and a name that no other secret of the call has",
			name)
	}
	c.secrets[name], c.bound = binding.Placeholder(name), append(c.bound, secret)
	return c.secrets[name], nil
}

// refuseOnHost returns an error if the call has a secret that only the sandbox can keep from a command.
func (c *Call) refuseOnHost() error {
	for _, secret := range slices.Concat(c.bound, c.keys) {
		return refuseSecret(c.decision.Tool, secret.Name,
			"is bound to hosts, and with exec: host a command could read it; "+
				"remove exec: host, or give the step a plain secret")
	}
	return nil
}

// refuseAstray returns an error if a tool's own request would take a placeholder where its secret does not go.
func (c *Call) refuseAstray(req *http.Request) error {
	host, port := strings.ToLower(req.URL.Hostname()), egress.Port(req.URL)
	for _, secret := range c.bound {
		goes := req.URL.Scheme == "https" && secret.Covers(host, port) || secret.CoversUnencrypted(host, port)
		if !goes && egress.Carries(req.Header, secret.Name) {
			return refuseSecret(c.decision.Tool, secret.Name, fmt.Sprintf(
				"goes only to %s, over https; to add a host, store it again with another --host",
				strings.Join(secret.Hosts, ", ")))
		}
	}
	return nil
}

// equip gives a sandboxed command what it needs to use the call's bound secrets and SSH keys.
// The command's Env must still be the worker's own. It returns the secrets for the command's guard.
func (c *Call) equip(cmd *sandbox.Command) (secrets *egress.Secrets, err error) {
	if len(c.bound)+len(c.keys) == 0 {
		return nil, nil //nolint:nilnil // a nil *Secrets has none
	}
	var bundles []toolchain.Bundle
	if len(c.bound) > 0 {
		secrets = &egress.Secrets{Bound: c.bound, Judge: c.judgeRequest, Tell: c.tell}
		if secrets.Authority, err = egress.NewAuthority("Remit " + string(c.session.job.ID)); err != nil {
			return nil, fmt.Errorf("make the job's certificate authority: %w", err)
		}
		bundles = toolchain.Bundles(cmd.Env)
	}
	agent, err := sshagent.New(c.keys, c.tell)
	if err != nil {
		return nil, err
	}
	if len(c.keys) > 0 {
		cmd.Services = map[string]func(net.Conn){sshagent.Socket: agent.Serve}
	}
	cmd.Kit = func(dir string, env []string) (files []sandbox.File, changes []string) {
		if len(c.keys) > 0 {
			files, changes = agent.Kit(dir, variable(env, "PATH"))
		}
		for i, bundle := range bundles {
			name := fmt.Sprintf("ca-%d.pem", i+1)
			text := slices.Concat(bundle.PEM, secrets.Authority.PEM())
			files = append(files, sandbox.File{Name: name, Mode: 0o400, Data: text})
			for _, variable := range bundle.Variables {
				if _, chosen := c.decision.env[variable]; !chosen {
					changes = append(changes, variable+"="+dir+"/"+name)
				}
			}
		}
		return files, changes
	}
	return secrets, nil
}

func variable(env []string, name string) string {
	for _, entry := range env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// judgeRequest holds a command's request to the denies and asks that are written for http.
// The command has been allowed, so it needs no allow of its own.
func (r *decision) judgeRequest(subject jobctx.Subject) error {
	layers := plainLayers(r.layers)
	for i, l := range r.layers {
		layers[i].Permissions = []jobctx.Permission{{Layer: l.Name, Action: jobctx.Allow, Tool: "*"}}
		for _, p := range l.Permissions {
			if p.Default == "" && !p.Confirm {
				p.Requirement = ""
				layers[i].Permissions = append(layers[i].Permissions, p)
			}
		}
	}
	v := jobctx.Decide(layers, jobctx.Call{Tool: httpTool, Requirement: jobctx.Always,
		Subjects: []jobctx.Subject{subject}})
	if v.Action == jobctx.Allow {
		return nil
	}
	if v.Action == jobctx.Ask {
		v.Reason = "a command's request cannot wait for a person, as a call of the http tool can"
	}
	return denial(httpTool, v)
}
