package main

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/cmd/remit/internal/view"
	"github.com/remit-run/remit/internal/binding"
)

// minSecret is the length below which a value is likely to occur by chance.
const minSecret = 8

// ordinary reports whether a value is short or a plain word, so that masking it could garble other text.
func ordinary(value string) bool {
	return len(value) < minSecret || !strings.ContainsFunc(value, func(c rune) bool { return c < 'a' || c > 'z' })
}

func (a *app) secretCommand() *cobra.Command {
	const example = "  remit secret set DEPLOY_TOKEN < token.txt\n" +
		"  remit secret set GH_TOKEN --host github.com --host api.github.com < token.txt\n" +
		"  remit secret set DEPLOY_KEY --ssh --known-hosts known_hosts < id_ed25519"
	var bound client.Binding
	var knownHosts string
	set := &cobra.Command{
		Use: "set NAME", Short: "Store a secret, encrypted; its value comes from standard input", Example: example,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 && len(bound.Hosts) > 0 {
				return errors.New("give only the name, and each host with a --host of its own")
			}
			if len(args) != 1 || strings.Contains(args[0], "=") {
				return errors.New("give only the name; the value goes on standard input, " +
					"where no shell history or process list keeps it")
			}
			return nil
		},
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("host") && len(bound.Hosts) == 0 {
				return usagef("--host is empty: name a host, or leave it out to let commands read the value")
			}
			if cmd.Flags().Changed("known-hosts") {
				if !bound.SSH {
					return usagef("--known-hosts is for an SSH key: add --ssh")
				}
				text, err := readLimited(knownHosts, binding.MaxKnownHosts, "256 KiB")
				if err != nil {
					return err
				}
				bound.KnownHosts = string(text)
			}
			return a.checkEnvironment()
		},
		RunE: a.with(func(ctx context.Context, args []string) error {
			value, err := a.readSecret(args[0])
			if err != nil {
				return err
			}
			stored, err := a.client.SetBoundSecret(ctx, args[0], value, bound)
			if err != nil {
				return err
			}
			for _, f := range a.diagnose(ctx) {
				if f.Name == "key" && !f.OK {
					a.warn(args[0], []string{f.Detail + "; " + f.Remedy})
				}
			}
			if ordinary(value) {
				a.warn(args[0], []string{
					"this value could turn up in ordinary text, and is masked wherever it does, in every job",
				})
			}
			result(a, stored, "stored the secret %s", args[0])
			return nil
		}),
	}
	set.Flags().StringSliceVar(&bound.Hosts, "host", nil,
		"send the value only to this `HOST`, over HTTPS, and give commands a placeholder; may be repeated")
	set.Flags().BoolVar(&bound.SSH, "ssh", false, "the value is an SSH key, which commands use through an agent")
	set.Flags().StringVar(&knownHosts, "known-hosts", "", "the `FILE` of the only hosts that the SSH key logs in to")
	ls := &cobra.Command{
		Use: "list", Short: "List the stored secrets' names", Example: "  remit secret list", Args: cobra.NoArgs,
		RunE: a.with(func(ctx context.Context, _ []string) error {
			secrets, err := a.client.Secrets(ctx)
			if err != nil {
				return err
			}
			columns := []string{"NAME", "UPDATED"}
			if slices.ContainsFunc(secrets, func(s client.Secret) bool { return s.SSH || len(s.Hosts) > 0 }) {
				columns = append(columns, "BOUND TO")
			}
			return list(a, secrets, "no secrets", columns, func(secret client.Secret) []view.Span {
				bound := strings.Join(secret.Hosts, ", ")
				if secret.SSH {
					bound = "its known hosts, over SSH"
				}
				return []view.Span{
					view.Text(secret.Name), view.Time(secret.UpdatedAt), view.Text(bound),
				}[:len(columns)]
			})
		}),
	}
	remove := &cobra.Command{
		Use: "delete NAME", Short: "Remove a stored secret", Example: "  remit secret delete DEPLOY_TOKEN",
		Args: cobra.ExactArgs(1),
		ValidArgsFunction: complete(a, (*client.Client).Secrets, func(s client.Secret) (string, string) {
			return s.Name, ""
		}),
		RunE: a.removing((*client.Client).DeleteSecret, "deleted the secret %s"),
	}
	return parent("secret", "Keep secrets for steps that name them", example, set, ls, remove, a.rotateCommand())
}

// A rotation is the JSON of secret rotate.
type rotation struct {
	ReplacedFile bool `json:"replaced_file"`
}

func (a *app) rotateCommand() *cobra.Command {
	return onlyLocally(&cobra.Command{
		Use:   "rotate",
		Short: "Seal secrets, routines and journals under a new key, which comes from standard input",
		Long: "Seal secrets, routines and journals under a new key, which comes from standard input.\n" +
			"Stop every server and worker first. It is one transaction, so a crash leaves everything under one key.",
		Example: "  openssl rand -hex 32 | tee new-key | remit secret rotate",
		Args:    cobra.NoArgs,
		PreRunE: func(*cobra.Command, []string) error { return a.checkEnvironment() },
		RunE: a.with(func(ctx context.Context, _ []string) error {
			key, err := a.readSecret("the new key")
			if err != nil {
				return err
			}
			replacedFile, err := a.client.RotateKey(ctx, key)
			if err != nil {
				return err
			}
			next := "set REMIT_KEY to it wherever Remit runs, before you start it again"
			if replacedFile {
				next = "it is in the data folder's file `key`; give it to any other machine as REMIT_KEY"
			}
			result(a, rotation{replacedFile}, "everything is sealed under the new key; %s", next)
			return nil
		}),
	}, "stop the server and run it there")
}

// readSecret takes a value without echo at a terminal, and otherwise all of the input but a final line break.
func (a *app) readSecret(name string) (string, error) {
	if view.Terminal(os.Stdin) {
		a.err.Prompt(view.S("value for %s: ", name))
		defer a.err.Line()
		value, err := term.ReadPassword(int(os.Stdin.Fd()))
		return string(value), err
	}
	value, err := readLimited("-", 64<<10, "64 KiB")
	return strings.TrimSuffix(strings.TrimSuffix(string(value), "\n"), "\r"), err
}

// environmentSecrets returns the secrets that REMIT_SECRET_NAME variables give. They stand in for stored ones.
func environmentSecrets() map[string]string {
	secrets := map[string]string{}
	for _, entry := range os.Environ() {
		variable, value, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(variable, "REMIT_SECRET_"); ok && value != "" {
			secrets[name] = value
		}
	}
	return secrets
}
