package config

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/remit-run/remit/internal/timespan"
	"github.com/remit-run/remit/jobctx"
)

var duration = parsed(func(_ value, s string) (jobctx.Duration, error) {
	length, err := timespan.Parse(s)
	return jobctx.Duration(length), err
})

// period is a duration for which zero would be taken as "the default".
var period = then(duration, func(v value, length jobctx.Duration) jobctx.Duration {
	if length == 0 {
		v.fail("it must be longer than zero")
	}
	return length
})

var timeout = parsed(func(_ value, s string) (jobctx.Duration, error) {
	if strings.EqualFold(s, "none") {
		return jobctx.NoTimeout, nil
	}
	length, err := timespan.Parse(s)
	if err == nil && length == 0 {
		err = errors.New("zero would end it at once: write none for no limit")
	}
	return jobctx.Duration(length), err
})

// moment reads a date and a time of day. Without an offset, it is in the file's zone.
func (l *loader) moment(text string) (time.Time, error) {
	spelt := strings.ReplaceAll(strings.Replace(strings.ToUpper(text), " ", "T", 1), " ", "")
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00"} {
		if t, err := time.Parse(layout, spelt); err == nil && !t.IsZero() {
			return t.UTC(), nil
		}
	}
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04"} {
		if wall, err := time.Parse(layout, spelt); err == nil && !wall.IsZero() {
			return firstReading(wall, l.zone), nil
		}
	}
	return time.Time{}, fmt.Errorf(
		"%.40q is not a date with a time: write 2027-01-05 09:00, or 2027-01-05T09:00:00Z for UTC", text)
}

// firstReading returns when a zone's clock first shows, or jumps past, what wall shows in UTC.
func firstReading(wall time.Time, zone *time.Location) time.Time {
	dayBefore := wall.Add(-24 * time.Hour).In(zone)
	_, before := dayBefore.Zone()
	at := wall.Add(-time.Duration(before) * time.Second)
	_, after := at.In(zone).Zone()
	if after == before {
		return at
	}
	change, _ := at.In(zone).ZoneBounds()
	at = wall.Add(-time.Duration(after) * time.Second)
	if at.Before(change) {
		return change.UTC()
	}
	return at
}

var moment = parsed(func(v value, s string) (time.Time, error) { return v.loader.moment(s) })

// expiry is a moment, or a date, which means its end.
var expiry = parsed(func(v value, s string) (time.Time, error) {
	if date, err := time.Parse(time.DateOnly, s); err == nil && date.Year() > 1 {
		if end := firstReading(date.AddDate(0, 0, 1), v.loader.zone); end.Year() <= 9999 {
			return end, nil
		}
		return date, nil // JSON has no year 10000
	}
	at, err := v.loader.moment(s)
	if err != nil {
		err = fmt.Errorf("%.40q is not a date: write 2027-06-30, or 2027-06-30 18:00", s)
	}
	return at, err
})
