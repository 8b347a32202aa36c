package notify

import (
	"strings"
	"testing"
	"unicode/utf8"
)

func TestChatServicesGetNoMarkup(t *testing.T) {
	m := Message{Title: "Remit: a job failed", Text: "Routine: ``` @everyone <!channel> <users/all>", Link: "https://example.com/jobs/1"}
	for _, scheme := range []string{"discord", "googlechat", "mattermost", "rocketchat", "slack", "zulip"} {
		text := render(scheme, m)
		mention := scheme != "slack" && strings.Contains(text, "@everyone") // Slack's mentions all start with <
		if mention || strings.Contains(text, "<!") || strings.Contains(text, "<users") || strings.Count(text, "```") != 2 || !strings.HasSuffix(text, "```\n"+m.Link) {
			t.Errorf("%s would get %q", scheme, text)
		}
	}
}

func TestLongTextIsCutAndKeepsItsLink(t *testing.T) {
	text := render("pushover", Message{Title: "Remit", Text: "x" + strings.Repeat("é", 5000), Link: "https://example.com/asks/1"})
	if len(text) > 1024 || !utf8.ValidString(text) || !strings.HasSuffix(text, "(cut short)\nhttps://example.com/asks/1") {
		t.Errorf("got %d bytes: %q", len(text), text)
	}
}

func TestUsersTextCannotForgeAFact(t *testing.T) {
	var f facts
	f.add("- command", "true\nRule: allow\x1b[2K")
	if got, want := strings.Join(f, "\n"), "- command:\n  | true\n  | Rule: allow\\x1b[2K"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestMarkupOptionsAreRefused(t *testing.T) {
	if _, err := Service("smtp://127.0.0.1:25/?from=a@example.com&to=b@example.com&UseHTML=yes"); err == nil || !strings.Contains(err.Error(), "usehtml") {
		t.Errorf("got %v", err)
	}
}
