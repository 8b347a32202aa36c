package modelserver

import (
	"net/http/httptest"
	"strings"
	"testing"
)

func TestRejectsBadTranscripts(t *testing.T) {
	const (
		prompt  = `{"role":"user","content":"go"}`
		thought = `{"type":"reasoning","encrypted_content":"sealed <thought> 1"}`
		calls   = `{"type":"function_call","call_id":"call_1_0","arguments":"{}"},{"type":"function_call","call_id":"call_1_1","arguments":"{}"}`
		first   = `{"type":"function_call_output","call_id":"call_1_0","output":"a"}`
		second  = `{"type":"function_call_output","call_id":"call_1_1","output":"b"}`
	)
	for want, items := range map[string][]string{
		"":                     {prompt, thought, calls, first, second},
		"have no result":       {prompt, thought, calls, first},
		"answers no open call": {prompt, thought, calls, first, second, second},
		"no longer":            {prompt, calls, first, second},
		"broken JSON":          {prompt, thought, strings.Replace(calls, "{}", "{", 1), first, second},
	} {
		s := Start(t, Do(Shell("a"), Shell("b")))
		r := httptest.NewRequest("POST", "/v1/responses", nil)
		r.Header.Set("Authorization", "Bearer "+Key)
		if _, _, err := s.accept(r, []byte(`{"input":[`+prompt+`]}`)); err != nil {
			t.Fatal(err)
		}
		_, _, err := s.accept(r, []byte(`{"input":[`+strings.Join(items, ",")+`]}`))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
