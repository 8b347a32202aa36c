package cron

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"
)

type example struct {
	Expr, TZ, Note string
	From           time.Time
	Next           []time.Time
	Error          bool
}

func examples(t testing.TB) (all []example) {
	data, err := os.ReadFile("testdata/cron.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	for line := range bytes.Lines(data) {
		var e example
		if err := json.Unmarshal(line, &e); err != nil {
			t.Fatal(err)
		}
		all = append(all, e)
	}
	return all
}

func mustParse(t testing.TB, expr, zone string) Schedule {
	t.Helper()
	s, err := Parse(expr, zone)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestExamples(t *testing.T) {
	for _, e := range examples(t) {
		s, err := Parse(e.Expr, e.TZ)
		if (err != nil) != e.Error {
			t.Errorf("%q (%s): error = %v", e.Expr, e.Note, err)
			continue
		}
		at := e.From
		for _, want := range e.Next {
			if at = s.Next(at); !at.Equal(want) {
				t.Errorf("%q in %s (%s): got %v, want %v", e.Expr, e.TZ, e.Note, at.UTC(), want)
				break
			}
		}
	}
}

func TestErrorsSayWhy(t *testing.T) {
	for expr, want := range map[string]string{
		"0 0 30 2 *": "never fires", "0 0 L * *": "Quartz", "0 0 ? * 1": "Quartz", "H * * * *": "jitter",
		"0 0 0 * * *": "seconds", "0 22-2 * * *": "22-23,0-2", "@every 1d": "24h", "@every 1500ms": "whole",
		"TZ=UTC 0 0 * * *": "timezone:", "@reboot": "start-up", "+5 * * * *": "0 to 59", "0 0 * foo *": "such as feb",
	} {
		if _, err := Parse(expr, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: error = %v, want it to mention %q", expr, err, want)
		}
	}
	for _, zone := range []string{"Mars/Olympus", "Local", "../UTC"} {
		if _, err := Parse("@daily", zone); err == nil {
			t.Errorf("the zone %q was accepted", zone)
		}
	}
	if mustParse(t, "*/90 * * * *", "").Warning() == "" || mustParse(t, "*/15 * * * *", "").Warning() != "" {
		t.Error("only the oversized step should warn")
	}
}

func TestEveryFindsTheSameSlotsFromAnyStart(t *testing.T) {
	s, slot := mustParse(t, "@every 10m", "Asia/Kathmandu"), time.Date(2027, 1, 1, 0, 10, 0, 0, time.UTC)
	for _, early := range []time.Duration{1, time.Second, 7 * time.Minute, 10 * time.Minute} {
		if got := s.Next(slot.Add(-early)); !got.Equal(slot) {
			t.Errorf("from %v before: got %v", early, got)
		}
	}
}

func TestSchedulesThatDoNotFire(t *testing.T) {
	alwaysInTheGap := mustParse(t, "* 2 8-14 3 */7", "America/New_York")
	for _, s := range []Schedule{{}, alwaysInTheGap} {
		if got := s.Next(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)); !got.IsZero() {
			t.Errorf("got %v, want the zero time", got)
		}
	}
}

// randomField returns a field's text and, worked out apart from the parser, its values.
func randomField(r *rand.Rand, low, high int) (string, map[int]bool) {
	values := map[int]bool{}
	var items []string
	for range 1 + r.IntN(3) {
		from, to, step := low+r.IntN(high-low+1), high, 1
		switch r.IntN(4) {
		case 0:
			from, step = low, 1+r.IntN(4)
			items = append(items, fmt.Sprintf("*/%d", step))
		case 1:
			to, step = from+r.IntN(high-from+1), 1+r.IntN(3)
			items = append(items, fmt.Sprintf("%d-%d/%d", from, to, step))
		case 2:
			from = low + r.IntN(4) // clocks change in the small hours
			fallthrough
		default:
			to = from
			items = append(items, fmt.Sprint(from))
		}
		for v := from; v <= to; v += step {
			values[v] = true
		}
	}
	return strings.Join(items, ","), values
}

// The reference wakes every minute, as cron does, and remembers the latest wall time that it has served.
func TestAgreesWithMinuteByMinuteReference(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	zones := strings.Fields(`America/New_York Europe/Berlin Europe/London Europe/Dublin Australia/Lord_Howe America/Santiago
		America/Havana Africa/Cairo Africa/Casablanca America/Nuuk Antarctica/Troll Pacific/Chatham Asia/Beirut Asia/Gaza
		America/St_Johns Pacific/Apia America/Sao_Paulo Asia/Tehran Atlantic/Azores Europe/Moscow`)
	fired := 0
	for range 1500 {
		name := zones[r.IntN(len(zones))]
		zone, err := Zone(name)
		if err != nil {
			t.Fatal(err)
		}
		around := time.Date(2010+r.IntN(35), time.Month(1+r.IntN(12)), 1, 0, 0, 0, 0, zone)
		if _, change := around.ZoneBounds(); !change.IsZero() {
			around = change
		}
		minuteText, minutes := randomField(r, 0, 59)
		hourText, hours := randomField(r, 0, 23)
		dayText, days := randomField(r, 1, 31)
		weekdayText, weekdays := randomField(r, 0, 7)
		expr := strings.Join([]string{minuteText, hourText, dayText, "*", weekdayText}, " ")
		matches := func(wall time.Time) bool {
			byDay, byWeekday := days[wall.Day()], weekdays[int(wall.Weekday())] || wall.Weekday() == 0 && weekdays[7]
			date := byDay || byWeekday
			if dayText[0] == '*' || weekdayText[0] == '*' {
				date = byDay && byWeekday
			}
			return date && minutes[wall.Minute()] && hours[wall.Hour()]
		}
		s, start := mustParse(t, expr, name), around.Add(-26*time.Hour).Truncate(time.Minute)
		var served time.Time
		last := start
		for now := start; now.Before(around.Add(26 * time.Hour)); now = now.Add(time.Minute) {
			_, offset := now.In(zone).Zone()
			wall := now.UTC().Add(time.Duration(offset) * time.Second)
			due := false
			if minuteText[0] == '*' || hourText[0] == '*' || served.IsZero() {
				due, served = matches(wall), wall
			}
			for served.Before(wall) {
				served = served.Add(time.Minute)
				due = due || matches(served)
			}
			if !due || now.Equal(start) {
				continue
			}
			for _, from := range []time.Time{last, last.Add(time.Duration(r.Int64N(int64(now.Sub(last))))), now.Add(-1)} {
				if got := s.Next(from); !got.Equal(now) {
					t.Fatalf("%q in %s after %v: got %v, want %v", expr, name, from, got, now)
				}
			}
			last = now
			fired++
		}
		if got := s.Next(last); got.Before(around.Add(26 * time.Hour)) {
			t.Fatalf("%q in %s after %v: fires at %v, and the reference does not", expr, name, last, got)
		}
	}
	if fired < 10000 {
		t.Errorf("only %d fire times were compared", fired)
	}
}

func FuzzParse(f *testing.F) {
	for _, e := range examples(f) {
		f.Add(e.Expr, e.TZ, uint32(1800000000))
	}
	f.Fuzz(func(t *testing.T, expr, zone string, seconds uint32) {
		s, err := Parse(expr, zone)
		from := time.Unix(int64(seconds), 0)
		if next := s.Next(from); err == nil && !next.IsZero() && (!next.After(from) || !s.Next(next.Add(-1)).Equal(next)) {
			t.Errorf("%q in %q after %v: got %v", expr, zone, from, next)
		}
	})
}

func BenchmarkParseAndNext(b *testing.B) {
	now := time.Date(2027, 3, 27, 12, 0, 0, 0, time.UTC)
	for b.Loop() {
		mustParse(b, "30 2 * * mon-fri", "Europe/Berlin").Next(now)
	}
}
