package storage

import (
	"bytes"
	"reflect"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/remit-run/remit/jobctx"
)

// A worker reads whatever Redis holds before it knows whether that is a stored envelope, and keeps
// what it read last. The forgery is some bytes and then the true envelope's end, from the nth comma on.
func FuzzEnvelope(f *testing.F) {
	const id = "01arz3ndektsv4rrffq6"
	const start = `{"id":"` + id + `"`
	for _, head := range []string{
		"", start, start + `,"inputs":{"a":"b"}`, start + `,"inputs":{"routine":"x"`, start + `,"newer":1`,
		start + `,"routine":"other","plan":{}}`,
		// JSON merges an object with an earlier one of its name.
		start + `,"approval":{"exec":"host","network":["*"]}`,
		start + `,"plan":{"workspace":"/"}`,
		start + `,"APPROVAL":{"write":["*"]}`,
		start + `,"sealed":"AAAA"`,
		`{"approval":{"exec":"host"} `, // as long as a true head with no inputs
	} {
		f.Add([]byte(head), uint8(1), "", "")
		f.Add([]byte(head), uint8(2), "routine", `,"routine":`)
	}
	f.Fuzz(func(t *testing.T, head []byte, nth uint8, input, value string) {
		if !utf8.ValidString(input) || !utf8.ValidString(value) {
			return
		}
		want := jobctx.Job{Routine: "r", Approval: &jobctx.Context{Tools: []jobctx.ToolName{"shell"}}}
		want.Plan.Steps = []jobctx.Step{{Tool: "time"}}
		if input != "" {
			want.Plan.Inputs = jobctx.Vars{"a": "b", input: value}
		}
		var s Store
		stored, err := s.pack(nil, id, &want, &contents{})
		if err != nil {
			t.Fatal(err)
		}
		parts := bytes.Split(stored, []byte(","))
		forged := bytes.Join(slices.Concat([][]byte{head}, parts[min(int(nth), len(parts)):]), []byte(","))
		if named, ok := envelopeID(forged); ok && !bytes.HasPrefix(forged, []byte(`{"id":"`+named)) {
			t.Errorf("%s is taken for job %s", forged, named)
		}
		_ = s.understands(forged)
		for range 2 { // the second time it is the true one that was read last
			var got jobctx.Job
			sealed, err := s.unpackShared(stored, &got)
			if err != nil || sealed != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("after %s\nthe envelope %s\nis read as %+v\nwith %+v, %q, %v",
					forged, stored, got, got.Approval, sealed, err)
			}
		}
	})
}
