package service

import (
	"reflect"
	"testing"

	"github.com/remit-run/remit/internal/resource"
)

// A list that is added to the report fails this test until keepVisible knows it.
func TestEveryListOfAReportHidesOtherTeams(t *testing.T) {
	var report resource.Report
	lists := map[string]reflect.Value{}
	for field, value := range reflect.ValueOf(&report).Elem().Fields() {
		if value.Kind() == reflect.Slice {
			value.Set(reflect.MakeSlice(value.Type(), 1, 1)) // of no routine, and so not of the caller's
			lists[field.Name] = value
		}
	}
	keepVisible(Caller{Credential: resource.Credential{Routines: []string{"red.*"}}}, &report)
	for name, list := range lists {
		if list.Len() > 0 {
			t.Errorf("%s shows what is not the caller's", name)
		}
	}
}
