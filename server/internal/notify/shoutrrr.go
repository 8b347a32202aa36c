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
	"github.com/remit-run/remit/internal/plain"
)

// maxText fits the smallest limit among the services, with room for the title and the link.
const maxText = 750

// A service sends through shoutrrr.
type service struct {
	address, scheme string
	titled          bool // the service takes a title, and the URL gives none
	credentials     *mask.Masker
}

// Service returns the Send of a shoutrrr URL. No error quotes the URL, which may hold a credential.
func Service(address string) (func(context.Context, Message) error, error) {
	s, err := newService(address)
	if err != nil {
		return nil, err
	}
	return s.send, nil
}

func newService(address string) (*service, error) {
	var r router.ServiceRouter
	scheme, parsed, err := r.ExtractServiceName(address)
	if err == nil {
		_, err = r.NewService(scheme)
	}
	if err != nil {
		return nil, fmt.Errorf(
			"it is not the URL of a known service; the choices are %s, and generic+https:// for a webhook",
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
	s := &service{address: address, scheme: scheme}
	s.titled = slices.Contains([]string{"bark", "generic", "gotify", "ntfy", "pushover", "smtp"}, scheme) &&
		!query.Has("title") && !query.Has("subject")
	password, _ := parsed.User.Password()
	s.credentials = s.credentials.With(password) // a nil masker is an empty one
	return s, nil
}

var webAddress = regexp.MustCompile(`\w+://[^\s"]+`)

func (s *service) send(ctx context.Context, m Message) error {
	result, err := s.order(m).dispatch(ctx)
	switch {
	case err != nil || result.Sent:
		return err
	case result.RetryAfter > 0:
		return busyError{result.RetryAfter}
	}
	return errors.New(plain.Cut(s.credentials.Text(webAddress.ReplaceAllString(result.Error, "URL")), maxText))
}

func (s *service) order(m Message) order {
	params := types.Params{}
	if s.titled {
		params.SetTitle(m.Title)
	}
	if s.scheme == "discord" {
		// or it overwrites the first lines of a message of over ten, and breaks its code block
		params["splitlines"] = "no"
	}
	return order{Address: s.address, Text: render(s.scheme, m), Params: params}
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
	case "discord", "googlechat", "hangouts", "lark", "matrix", "mattermost", "notifiarr", "rocketchat",
		"teams", "wecom", "zulip":
		text = "```\n" + shorten(chatText.Replace(text)) + "\n```"
	default:
		text = shorten(text)
	}
	return strings.TrimSpace(m.Title + "\n" + text + "\n" + m.Link)
}

func shorten(text string) string { return plain.Head(text, maxText, "… (cut short)") }
