package storage

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/remit-run/remit/jobctx"
)

func TestALineIsWhatEncodingJSONWrites(t *testing.T) {
	others := []any{
		true, 7, int64(8), time.Unix(5, 1e6).UTC(), json.RawMessage(`{"a": "<b>"}`), []byte{0xff}, []jobctx.ToolName{}, []jobctx.Permission{{Of: "2"}},
		map[string]jobctx.Scopes{"job": {}}, jobctx.Overrides{Verbose: true}, &jobctx.Uses{}, jobctx.Usage{Turns: 1},
	}
	texts := []string{"plain text", "é\u2028"}
	for c := range 256 {
		texts = append(texts, string([]byte{'a', byte(c)}))
	}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[record]()) {
		if field.Anonymous || field.Name == "V" || field.Name == "Job" { // a row needs neither
			continue
		}
		var values []reflect.Value
		for _, text := range texts {
			if field.Type.Kind() == reflect.String {
				values = append(values, reflect.ValueOf(text).Convert(field.Type))
			}
		}
		for _, other := range others {
			if reflect.TypeOf(other) == field.Type {
				values = append(values, reflect.ValueOf(other))
			}
		}
		if values == nil {
			t.Errorf("give this test a value for %s", field.Name)
		}
		for _, value := range values {
			r := record{plainEvent: plainEvent{Type: jobctx.CallEnd}}
			reflect.ValueOf(&r).Elem().FieldByIndex(field.Index).Set(value)
			want, _ := json.Marshal(r)
			if got, err := r.appendJSON(nil); err != nil || string(got) != string(want)+"\n" {
				t.Fatalf("%s: got %s (%v), want %s", field.Name, got, err, want)
			}
		}
	}
}
