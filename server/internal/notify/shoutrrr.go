package notify

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/nicholas-fedor/shoutrrr/pkg/router"
	"github.com/nicholas-fedor/shoutrrr/pkg/types"

	"github.com/remit-run/remit/internal/mask"
)

const (
	// maxText fits the smallest limit among the services, with room for the title and the link.
	maxText = 750
	// maxHanging bounds the sends that were given up on. Shoutrrr takes no context, so they cannot be stopped.
	maxHanging = 8
)

// A service sends through shoutrrr.
type service struct {
	address, scheme string
	titled          bool // the service takes a title, and the URL gives none
	credentials     *mask.Masker
	underWay        chan struct{}
}

// Service returns the Send of a shoutrrr URL. No error quotes the URL, which may hold a credential.
func Service(address string) (func(context.Context, Message) error, error) {
	var r router.ServiceRouter
	scheme, parsed, err := r.ExtractServiceName(address)
	if err == nil {
		_, err = r.NewService(scheme)
	}
	if err != nil {
		return nil, fmt.Errorf("it is not the URL of a known service; the choices are %s, and generic+https:// for a webhook",
			strings.Join(slices.Sorted(slices.Values(r.ListServices())), ", "))
	}
	if scheme != "matrix" { // locating that one signs in
		if _, err := r.Locate(address); err != nil {
			return nil, fmt.Errorf("it is not a valid %s URL; see shoutrrr's page for that service", scheme)
		}
	}
	query := url.Values{}
	for key, values := range parsed.Query() {
		query[strings.ToLower(key)] = values
	}
	if query.Has("parsemode") || query.Has("usehtml") {
		return nil, errors.New("remove parsemode and usehtml from it: they would let a job's text become markup")
	}
	s := &service{address: address, scheme: scheme, underWay: make(chan struct{}, maxHanging)}
	s.titled = slices.Contains([]string{"bark", "generic", "gotify", "ntfy", "pushover", "smtp"}, scheme) && !query.Has("title") && !query.Has("subject")
	password, _ := parsed.User.Password()
	s.credentials = s.credentials.With(password) // a nil masker is an empty one
	return s.send, nil
}

var webAddress = regexp.MustCompile(`\w+://[^\s"]+`)

func (s *service) send(ctx context.Context, m Message) error {
	select {
	case s.underWay <- struct{}{}:
	default:
		return fmt.Errorf("%d earlier sends still hang", maxHanging)
	}
	params := types.Params{}
	if s.titled {
		params.SetTitle(m.Title)
	}
	done := make(chan error, 1)
	go func() {
		defer func() { <-s.underWay }()
		located, err := new(router.ServiceRouter).Locate(s.address)
		if err == nil {
			err = located.Send(render(s.scheme, m), &params)
		}
		done <- err
	}()
	select {
	case <-ctx.Done():
		return errors.New("the endpoint did not answer in time")
	case err := <-done:
		if err == nil {
			return nil
		}
		return errors.New(s.credentials.Text(webAddress.ReplaceAllString(err.Error(), "URL")))
	}
}

// SlackText escapes the three characters that Slack builds mentions and links from.
var SlackText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

// chatText breaks mentions and code fences with a zero-width space, since chat services share no way to escape them.
var chatText = strings.NewReplacer("`", "`\u200b", "@", "@\u200b", "<", "<\u200b")

// render writes a message so that the service shows its text as it is.
func render(scheme string, m Message) string {
	text := m.Text
	switch scheme {
	case "slack":
		text = "```\n" + SlackText.Replace(shorten(strings.ReplaceAll(text, "`", "`\u200b"))) + "\n```"
	case "discord", "googlechat", "hangouts", "lark", "matrix", "mattermost", "notifiarr", "rocketchat", "teams", "wecom", "zulip":
		text = "```\n" + shorten(chatText.Replace(text)) + "\n```"
	default:
		text = shorten(text)
	}
	return strings.TrimSpace(m.Title + "\n" + text + "\n" + m.Link)
}

func shorten(text string) string {
	if len(text) <= maxText {
		return text
	}
	return strings.ToValidUTF8(text[:maxText], "") + "… (cut short)"
}
