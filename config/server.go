package config

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
)

// SlackTarget is the name under which a routine's notify picks the Slack app.
const SlackTarget = "slack"

// Server is the settings of `remit serve`. The zero value serves plain HTTP and notifies nobody.
type Server struct {
	// File is the absolute path that the settings were read from.
	File string
	// PublicURL is where people reach the server, with no final slash. Empty means the address that it listens on.
	PublicURL string
	TLS       *TLS
	Targets   map[string]Target
	Slack     *Slack
	// RateLimit is how many requests a second one caller may keep up. Zero means 100.
	RateLimit int
}

// TLS names the PEM files of a certificate chain and its key.
type TLS struct{ Cert, Key string }

// A Target is a place to send notifications.
type Target struct {
	// URL is in shoutrrr's form, and usually holds a credential.
	URL string
	// OptIn keeps the target from routines that do not name it.
	OptIn bool
}

// Slack describes a Slack app. People are given by their member ids.
type Slack struct {
	Token, SigningSecret string
	Channel              string
	// Owner and Allow may answer asks, trigger routines and persist overrides. Guests may only trigger.
	Owner         string
	Allow, Guests []string
	OptIn         bool
	// APIURL replaces the address of Slack's Web API, if it is not empty.
	APIURL string
}

// LoadServer reads a server's settings, and the environment variables that they name.
// An invalid file gives an *Error, or several joined.
func LoadServer(path string) (Server, error) {
	return loadFile(path, nil, settingsForm)
}

var settingsForm = then(object(func(s *Server) []field {
	return []field{
		key("public_url", "The address at which people reach the server.", publicAddress, &s.PublicURL),
		key("tls", "Serves HTTPS.", tlsForm, &s.TLS),
		key("targets", "Places to send notifications, by name.",
			mapOf[map[string]Target](labelNames, targetForm), &s.Targets),
		key("slack", "A Slack app for asks and commands.", pointer(slackForm), &s.Slack),
		key("rate_limit", "How many requests a second one caller may keep up. The default is 100.",
			integer(1, unbounded), &s.RateLimit),
	}
}), func(v value, s Server) Server {
	if _, taken := s.Targets[SlackTarget]; taken && s.Slack != nil {
		at, _ := v.get("targets")
		at, _ = at.get(SlackTarget)
		at.fail("the Slack app has this name: give the target another")
	}
	s.File = v.absoluteFile()
	return s
})

var publicPath = regexp.MustCompile(`^(/[\w~-][\w.~-]*)*$`)

var publicAddress = then(webAddress, func(v value, s string) string {
	address, err := url.Parse(strings.TrimRight(s, "/"))
	if err != nil || address.User != nil || strings.ContainsAny(s, "?#") ||
		!publicPath.MatchString(address.EscapedPath()) {
		v.fail("it may have only a host, a port and a plain path, such as https://example.com/remit")
		return ""
	}
	address.Host = strings.ToLower(address.Host)
	return address.String()
})

var tlsForm = pointer(object(func(t *TLS) []field {
	return []field{
		key("cert", "The certificate chain, as PEM.", pathForm(true), &t.Cert).needed(),
		key("key", "Its private key, as PEM.", pathForm(true), &t.Key).needed(),
	}
}))

// fromEnvironment reads a variable's name, and gives its value.
var fromEnvironment = parsed(func(_ value, name string) (string, error) {
	if !variableNames.pattern.MatchString(name) { // it is not quoted, in case it is the credential
		return "", errors.New("it is not the name of a variable: " + variableNames.advice)
	}
	if held := strings.TrimSpace(os.Getenv(name)); held != "" {
		return held, nil
	}
	return "", fmt.Errorf("the variable %s is not set: set it in the server's environment", name)
})

// oneSource checks that a credential is given either itself or as a variable.
func (v value) oneSource(name string) {
	_, itself := v.get(name)
	if _, variable := v.get(name + "_env"); itself == variable {
		v.fail("give either %s or %[1]s_env", name)
	}
}

const optInDoc = "Sends only for routines whose notify names it."

var targetForm = then(object(func(t *Target) []field {
	return []field{
		key("url", "A shoutrrr URL, such as ntfy://HOST/TOPIC.", text, &t.URL),
		key("url_env", "The environment variable that holds the URL.", fromEnvironment, &t.URL),
		key("opt_in", optInDoc, boolean, &t.OptIn),
	}
}), func(v value, t Target) Target {
	v.oneSource("url")
	return t
})

// Handles can be changed by their holders, so only ids are taken.
var memberIDs = naming{
	regexp.MustCompile(`^[UW][A-Z0-9]{2,30}$`), "give a member id such as U024BE7LH, from the person's Slack profile",
}

var slackForm = then(object(func(s *Slack) []field {
	return []field{
		key("token", "The bot token.", text, &s.Token),
		key("token_env", "The environment variable that holds the bot token.", fromEnvironment, &s.Token),
		key("signing_secret", "The secret that Slack signs its requests with.", text, &s.SigningSecret),
		key("signing_secret_env", "The environment variable that holds the signing secret.",
			fromEnvironment, &s.SigningSecret),
		key("channel", "The channel to post in.", text, &s.Channel).needed(),
		key("owner", "The member id of the channel's owner.", memberIDs.form(), &s.Owner).needed(),
		key("allow", "Members who may do all that the owner may.", listOf(memberIDs.form()), &s.Allow),
		key("guests", "Members who may only trigger routines.", listOf(memberIDs.form()), &s.Guests),
		key("opt_in", optInDoc, boolean, &s.OptIn),
		key("api_url", "Another address for Slack's Web API.", webAddress, &s.APIURL),
	}
}), func(v value, s Slack) Slack {
	v.oneSource("token")
	v.oneSource("signing_secret")
	return s
})
