package yamltext

import (
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/remit-run/remit/config"
	"github.com/remit-run/remit/jobctx"
)

func TestApprovalLoadsBack(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"a", " ", ":", ": ", " #", "'", `"`, `\`, "\n", "\t", ",", "[", "]", "{", "}", "&", "!", "|", ">", "<<", "-", "?", "%", "@", "`", "é", "😀", "\u2028", "\u00a0", "\x1b", "null", "---", ")"}
	awkward := func() string {
		text := ""
		for range 1 + r.IntN(5) {
			text += pieces[r.IntN(len(pieces))]
		}
		if text = strings.TrimSpace(text); text == "" {
			return "b"
		}
		return text
	}
	contexts := []*jobctx.Context{nil, {}, {Rules: []jobctx.Rule{}}, {Autonomy: jobctx.Confirm, Scopes: jobctx.Scopes{Secrets: []string{"TOKEN"}}, AskTimeout: jobctx.Duration(90 * time.Minute), Expires: time.Date(2027, 6, 30, 22, 0, 0, 0, time.UTC)}}
	for range 3000 {
		contexts = append(contexts, &jobctx.Context{
			Tools:  []jobctx.ToolName{"*", "mcp.a.*"},
			Rules:  []jobctx.Rule{{Action: "deny", Tool: "shell", Pattern: awkward(), Reason: awkward()}, {Action: "ask", Tool: "*"}},
			Scopes: jobctx.Scopes{Read: []string{"/" + awkward(), "*"}, Write: []string{}, Network: []string{"[::1]:80", "a.example:8080"}, Exec: "host"},
		})
	}
	for _, want := range contexts {
		got, err := config.ParseRoutine([]byte(Approval(want)+"steps: [{shell: ls}]"), "r.yaml", nil)
		if err != nil || !reflect.DeepEqual(got.Approval, want) {
			t.Fatalf("%s loads as %+v, %v", Approval(want), got.Approval, err)
		}
	}
}
