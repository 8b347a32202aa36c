// Package slackapp is Remit's side of a Slack app: messages with buttons, and a slash command.
package slackapp

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/server/internal/notify"
	"github.com/remit-run/remit/server/internal/reply"
	"github.com/remit-run/remit/server/internal/service"
)

// An App posts to one channel, and takes Slack's requests.
type App struct {
	service  *service.Service
	settings config.Slack
	client   *slack.Client
}

// New returns an app. It does not yet talk to Slack.
func New(svc *service.Service, settings config.Slack) *App {
	options := []slack.Option{slack.OptionHTTPClient(notify.Client())}
	if settings.APIURL != "" {
		options = append(options, slack.OptionAPIURL(strings.TrimRight(settings.APIURL, "/")+"/"))
	}
	return &App{svc, settings, slack.New(settings.Token, options...)}
}

// Routes adds the addresses that the app's manifest names.
func (a *App) Routes(mux *http.ServeMux) {
	mux.Handle("POST /slack/commands", a.signed(a.command))
	mux.Handle("POST /slack/actions", a.signed(a.action))
}

// signed lets through only a form that Slack signed within the last five minutes.
func (a *App) signed(next func(http.ResponseWriter, *http.Request) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := reply.Usual.Read(w, r)
		if err == nil {
			err = a.verify(r, body)
		}
		if err == nil {
			err = next(w, r)
		}
		if err != nil {
			reply.Explain(a.service.Log, err).Write(w, r)
		}
	}
}

func (a *App) verify(r *http.Request, body []byte) error {
	verifier, err := slack.NewSecretsVerifier(r.Header, a.settings.SigningSecret)
	if err == nil {
		_, err = verifier.Write(body)
	}
	if err != nil || verifier.Ensure() != nil {
		return reply.Refuse(http.StatusUnauthorized,
			"the request was not signed with the app's signing secret within the last five minutes")
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	if r.ParseForm() != nil {
		return reply.Refuse(http.StatusBadRequest, "the body is not a form")
	}
	return nil
}

func (a *App) caller(member string) service.Caller {
	trusted := member != "" && (member == a.settings.Owner || slices.Contains(a.settings.Allow, member))
	return service.SlackMember(member, trusted, slices.Contains(a.settings.Guests, member))
}
