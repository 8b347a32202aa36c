package cron

import (
	"fmt"
	"sync"
	"time"
	_ "time/tzdata" // for machines that have no zone files
)

// zones holds a *time.Location for each name that has loaded.
var zones sync.Map

// Zone returns the IANA zone with a name. The empty name means UTC.
func Zone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	if name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("the time zone %q differs from machine to machine: name one, such as Europe/Berlin",
			name)
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("unknown time zone %q: use an IANA name, such as Europe/Berlin or UTC", name)
	}
	zones.Store(name, zone)
	return zone, nil
}
