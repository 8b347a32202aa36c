package hooks

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

// A delivery is a request whose signature holds.
type delivery struct {
	// identity is the same in a redelivery.
	identity string
	event    string
	// ping is GitHub's test of a new webhook.
	ping bool
}

// verify reports whether a request is signed with a secret, in either form.
func verify(secret string, header http.Header, body []byte) (delivery, bool) {
	if header.Get(githubSignature) != "" {
		return verifyGitHub(secret, header, body)
	}
	return verifyStandard(secret, header, body)
}

const githubSignature = "X-Hub-Signature-256"

// standardContent starts what Standard Webhooks signs, ID.TIMESTAMP.BODY, and neither JSON nor a form.
// Both forms use HMAC-SHA256, so its signature would also pass for GitHub's of that text.
var standardContent = regexp.MustCompile(`^[^\s{\["=]+\.\d{10}\.`)

// verifyGitHub tells deliveries apart by their id although it is not signed: two true ones may have the same
// body, and neither may be lost. The body counts too, so that a forged id cannot keep a later delivery out.
func verifyGitHub(secret string, header http.Header, body []byte) (delivery, bool) {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(body)
	want := "sha256=" + hex.EncodeToString(mac.Sum(nil))
	if !hmac.Equal([]byte(strings.ToLower(header.Get(githubSignature))), []byte(want)) || standardContent.Match(body) {
		return delivery{}, false
	}
	event := header.Get("X-GitHub-Event")
	identity := "github " + want + header.Get("X-GitHub-Delivery")
	return delivery{identity, event, event == "ping" || isPing(body)}, true
}

// isPing knows a ping by its body, which is JSON or a form with JSON in it. A ping leaves
// no job behind, so nothing else would stop it from being sent again as another event.
func isPing(body []byte) bool {
	if form, err := url.ParseQuery(string(body)); err == nil && bytes.HasPrefix(body, []byte("payload=")) {
		body = []byte(form.Get("payload"))
	}
	var payload struct {
		Zen    string `json:"zen"`
		HookID int64  `json:"hook_id"`
	}
	return json.Unmarshal(body, &payload) == nil && payload.Zen != "" && payload.HookID != 0
}

func verifyStandard(secret string, header http.Header, body []byte) (delivery, bool) {
	hook, err := standard.NewWebhookRaw([]byte(secret))
	if strings.HasPrefix(secret, "whsec_") {
		hook, err = standard.NewWebhook(secret)
	}
	if err != nil || hook.Verify(body, header) != nil {
		return delivery{}, false
	}
	var payload struct{ Type string }
	_ = json.Unmarshal(body, &payload) // any other body has no event
	return delivery{identity: "standard " + header.Get("Webhook-Id"), event: payload.Type}, true
}
