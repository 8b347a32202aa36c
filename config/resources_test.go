package config

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit-run/remit/jobctx"
)

func TestSocketsAndResources(t *testing.T) {
	for text, want := range map[string]jobctx.Size{"2G": 2 << 30, "512m": 512 << 20, "1.5GiB": 3 << 29, "64 MB": 64 << 20, "1048577": 1<<20 + 1} {
		got, err := loadPolicy(t, "approval: {sockets: db.sock, resources: {processes: 200, memory: "+text+"}}")
		if err != nil || got.Approval.Resources != (jobctx.Resources{Memory: want, Processes: 200}) ||
			!slices.Equal(got.Approval.Sockets, []string{filepath.Dir(got.File) + "/db.sock"}) {
			t.Fatalf("%s: got %+v, %v", text, got.Approval, err)
		}
		var again jobctx.Size
		if err := again.UnmarshalText([]byte(want.String())); err != nil || again != want {
			t.Errorf("%s reads back as %d, %v", want, again, err)
		}
	}
	for text, want := range map[string]string{
		"resources: {memory: 2 gigs}":     `approval.resources.memory: "2 gigs" is not a size`,
		"resources: {memory: 512}":        "add a unit",
		"resources: {memory: 0G}":         "out of range",
		"resources: {memory: 999999999T}": "out of range",
		"resources: {memory: -1G}":        "is not a size",
		"resources: {processes: 0}":       "is not a whole number from 1",
		"resources: {cpu: 1}":             "cpu",
		"sockets: [/run/*.sock]":          "has a wildcard",
	} {
		if _, err := loadPolicy(t, "approval: {"+text+"}"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
