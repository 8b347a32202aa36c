// Package cron computes when a schedule fires, in any time zone. At a clock
// change it does as Vixie cron does: a job with a fixed time runs exactly once,
// and a job whose minute or hour starts with "*" follows real time.
package cron

import (
	"math/bits"
	"time"
)

const (
	minute = 60
	day    = 24 * 60 * minute
)

// A Schedule is a parsed expression in a zone. The zero value never fires.
type Schedule struct {
	zone *time.Location
	// every is the interval of @every, in seconds. The fields below are then unused.
	every int64

	minutes, hours, days, months, weekdays uint64 // a bit for each value
	// eitherDay is set if a date need match only one of days and weekdays.
	eitherDay bool
	// fixed is set if the schedule names times on the wall clock, rather than a rhythm.
	fixed   bool
	warning string
}

// Warning says why the expression may not mean what it seems to. It is empty if there is no doubt.
func (s Schedule) Warning() string { return s.warning }

// Next returns the first fire time strictly after a moment, in the schedule's
// zone, or the zero time if there is none. Intervals of @every count from the
// Unix epoch, so that every scheduler finds the same slots whenever it started.
func (s Schedule) Next(after time.Time) time.Time {
	if s.zone == nil {
		return time.Time{}
	}
	from := after.Unix() + 1
	if s.every > 0 {
		return time.Unix(roundUp(from, s.every), 0).In(s.zone)
	}
	// The calendar repeats in 400 years. Only a rhythm that always falls in a skipped hour gets that far.
	for limit := from + 400*366*day; from < limit; {
		offset, start, end := s.period(from)
		earliest := from + offset
		if s.fixed {
			if before := s.offsetAt(start - 1); before > offset {
				earliest = max(earliest, start+before) // the repeated times have had their run
			} else if before < offset && from == start {
				earliest = start + before // the skipped times are due now
			}
		}
		if at := s.nextOnWall(earliest) - offset; at < end {
			return time.Unix(max(at, from), 0).In(s.zone)
		}
		from = end
	}
	return time.Time{}
}

// period returns the zone's offset at a moment, and a span around it in which that offset holds.
func (s Schedule) period(at int64) (offset, start, end int64) {
	const far = 1 << 40
	t := time.Unix(at, 0).In(s.zone)
	_, seconds := t.Zone()
	since, until := t.ZoneBounds()
	start, end = since.Unix(), until.Unix()
	switch {
	case until.IsZero():
		end = at + far
	case end <= at: // ZoneBounds ends a leap year a day early once a zone's table has run out
		end = roundUp(at+1, day)
	}
	return int64(seconds), start, end
}

func (s Schedule) offsetAt(at int64) int64 {
	_, seconds := time.Unix(at, 0).In(s.zone).Zone()
	return int64(seconds)
}

// nextOnWall returns the first matching reading of the wall clock that is not
// before another. Readings are seconds on a calendar without clock changes.
// Parse has made sure that some date matches.
func (s Schedule) nextOnWall(wall int64) int64 {
	t := time.Unix(roundUp(wall, minute), 0).UTC()
	hour, minutes, _ := t.Clock()
	for date := t.Truncate(24 * time.Hour); ; hour, minutes = 0, 0 {
		year, month, dayOfMonth := date.Date()
		if !has(s.months, int(month)) {
			date = time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC)
			continue
		}
		byDay, byWeekday := has(s.days, dayOfMonth), has(s.weekdays, int(date.Weekday()))
		if byDay && byWeekday || s.eitherDay && (byDay || byWeekday) {
			if m := first(s.minutes, minutes); has(s.hours, hour) && m < 60 {
				return date.Unix() + int64(hour*60+m)*minute
			}
			if h := first(s.hours, hour+1); h < 24 {
				return date.Unix() + int64(h*60+first(s.minutes, 0))*minute
			}
		}
		date = date.Add(24 * time.Hour)
	}
}

func has(set uint64, value int) bool { return set&(1<<value) != 0 }

// first returns the least member of a set that is not below a value, or 64.
func first(set uint64, from int) int { return bits.TrailingZeros64(set >> from << from) }

func roundUp(n, unit int64) int64 { return n + (unit-n%unit)%unit }
