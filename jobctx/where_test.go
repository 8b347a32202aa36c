package jobctx_test

import (
	"testing"
	"time"

	"github.com/remit-run/remit/jobctx"
)

func TestWhere(t *testing.T) {
	where := jobctx.NewWhere(map[string]string{"to.host": "*.example.com", "port": "443"})
	decide := func(params string, rules ...jobctx.Rule) jobctx.Action {
		layer := jobctx.NewLayer(jobctx.JobLayer, &jobctx.Context{Rules: rules}, "/ws", time.Now())
		if !layer.Admits("send", jobctx.Always) {
			t.Errorf("%v hides the tool", rules)
		}
		return jobctx.Decide([]jobctx.Layer{layer}, jobctx.Call{Tool: "send", Params: []byte(params)}).Action
	}
	for params, want := range map[string]struct{ allowed, stopped bool }{
		`{"to": {"host": "a.example.com"}, "port": 443}`:             {true, true},
		`{"to": {"host": "a.example.com"}, "port": 80}`:              {false, false},
		`{"to": {"host": "a.example.org"}}`:                          {false, false},
		`{"to": {"host": "a.example.com"}}`:                          {false, true},
		`{"to": {"host": ["a.example.org"]}, "port": 443}`:           {false, true},
		`{"to": null, "port": "443"}`:                                {false, true},
		`{"to": {"host": "a.example.com"}, "port": 443, "Port": 22}`: {false, true},
	} {
		if got := decide(params, jobctx.Rule{Action: jobctx.Allow, Tool: "send", Where: where}); (got == jobctx.Allow) != want.allowed {
			t.Errorf("an allow gives %s for %s", got, params)
		}
		for _, action := range []jobctx.Action{jobctx.Deny, jobctx.Ask} {
			got := decide(params, jobctx.Rule{Action: jobctx.Allow, Tool: "send"}, jobctx.Rule{Action: action, Tool: "send", Where: where})
			if (got == action) != want.stopped {
				t.Errorf("%s gives %s for %s", action, got, params)
			}
		}
	}
}
