package cron

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	robfig "github.com/robfig/cron/v3"
)

var macros = map[string]string{
	"@yearly": "0 0 1 1 *", "@annually": "0 0 1 1 *", "@monthly": "0 0 1 * *", "@weekly": "0 0 * * 0",
	"@daily": "0 0 * * *", "@midnight": "0 0 * * *", "@hourly": "0 * * * *",
}

// A field is one of an expression's five columns.
type field struct {
	name      string
	low, high int
	names     []string // of the values from low on
}

var fields = [5]field{
	{name: "minute", high: 59},
	{name: "hour", high: 23},
	{name: "day of month", low: 1, high: 31},
	{name: "month", low: 1, high: 12, names: strings.Fields("jan feb mar apr may jun jul aug sep oct nov dec")},
	{name: "day of week", high: 7, names: strings.Fields("sun mon tue wed thu fri sat")},
}

var (
	fieldParser = robfig.NewParser(robfig.Minute | robfig.Hour | robfig.Dom | robfig.Month | robfig.Dow)
	quartz      = regexp.MustCompile(`^(\?|l|lw|l-\d+|\d+[lw]|\w+#\d)$`)
)

// Parse reads five cron fields, a macro such as @daily, or "@every 10m". The
// empty zone means UTC. An expression that can never fire is an error.
func Parse(expr, zone string) (Schedule, error) {
	location, err := Zone(zone)
	if err != nil {
		return Schedule{}, err
	}
	s, err := parse(strings.Fields(strings.ToLower(expr)))
	if err != nil {
		return Schedule{}, fmt.Errorf("%.80q is not a schedule: %w", expr, err)
	}
	s.zone = location
	return s, nil
}

func parse(words []string) (Schedule, error) {
	switch {
	case len(words) == 0:
		return Schedule{}, errors.New(`write five fields, such as "0 2 * * *", or @daily`)
	case words[0] == "@every":
		return parseEvery(words[1:])
	case words[0] == "@reboot":
		return Schedule{}, errors.New("@reboot names no time; trigger the routine from a start-up script")
	case words[0][0] == '@':
		expansion, ok := macros[words[0]]
		if !ok || len(words) > 1 {
			return Schedule{}, errors.New(
				"the macros are @hourly, @daily, @weekly, @monthly, @yearly and @every DURATION")
		}
		return parse(strings.Fields(expansion))
	case strings.HasPrefix(words[0], "tz=") || strings.HasPrefix(words[0], "cron_tz="):
		return Schedule{}, errors.New("give the zone apart from the expression, with timezone: or --tz")
	case strings.ContainsAny(words[0][:1], `"'`):
		return Schedule{}, errors.New("the quotes have become part of it; remove one pair")
	case len(words) == 6 || len(words) == 7:
		return Schedule{}, fmt.Errorf("it has %d fields, as dialects with seconds or years do; write five, "+
			"or @every 30s for less than a minute", len(words))
	case len(words) != 5:
		return Schedule{}, fmt.Errorf(
			"it needs five fields (minute, hour, day of month, month, day of week) and has %d", len(words))
	}
	return parseFields(words)
}

func parseEvery(words []string) (Schedule, error) {
	if len(words) != 1 {
		return Schedule{}, errors.New("@every takes one duration, such as 10m or 1h30m")
	}
	interval, err := time.ParseDuration(words[0])
	switch {
	case err != nil:
		return Schedule{}, errors.New(
			"@every counts in h, m and s, because days differ in length; write 24h, or use @daily")
	case interval < time.Second || interval%time.Second != 0:
		return Schedule{}, errors.New("@every takes a whole number of seconds, 1s or more")
	}
	return Schedule{every: int64(interval / time.Second)}, nil
}

func parseFields(words []string) (Schedule, error) {
	var s Schedule
	var checked [5]string
	for i, f := range fields {
		items := strings.Split(words[i], ",")
		for j, item := range items {
			low, high, step, err := f.span(item)
			if err != nil {
				return Schedule{}, fmt.Errorf("in the %s, %w", f.name, err)
			}
			if step > f.high && len(items) == 1 {
				s.warning = fmt.Sprintf("the step in %q is longer than the %s field, so it matches only %d; "+
					"for an interval, use @every", item, f.name, low)
			}
			items[j] = f.spell(low, high, step)
		}
		checked[i] = strings.Join(items, ",")
	}
	parsed, err := fieldParser.Parse(strings.Join(checked[:], " "))
	spec, ok := parsed.(*robfig.SpecSchedule)
	if !ok {
		return Schedule{}, fmt.Errorf("read its fields: %w", err)
	}
	s.minutes, s.hours, s.days, s.months, s.weekdays = spec.Minute, spec.Hour, spec.Dom, spec.Month, spec.Dow
	s.fixed = words[0][0] != '*' && words[1][0] != '*'
	s.eitherDay = words[2][0] != '*' && words[4][0] != '*'
	if !s.eitherDay && !s.hasDate() {
		return Schedule{}, errors.New("it never fires, because none of its months has such a day")
	}
	return s, nil
}

// hasDate reports whether any of the schedule's months has one of its days, in a leap year.
func (s Schedule) hasDate() bool {
	for i, length := range [12]int{31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31} {
		if has(s.months, i+1) && first(s.days, 1) <= length {
			return true
		}
	}
	return false
}

// span reads one item of a list: "*", a value or a range, with an optional step.
func (f field) span(item string) (low, high, step int, err error) {
	body, stepText, stepped := strings.Cut(item, "/")
	switch {
	case item == "":
		return 0, 0, 0, errors.New("a list has an empty item; remove the extra comma")
	case body == "h" || strings.HasPrefix(body, "h(") || strings.Contains(body, "~"):
		return 0, 0, 0, fmt.Errorf("%q is another dialect's way to spread load; write a number, and set a jitter", item)
	case quartz.MatchString(body):
		return 0, 0, 0, fmt.Errorf("%q is Quartz syntax, and cron has no ?, L, W or #", item)
	}
	step = 1
	if stepped {
		step = number(stepText)
		if step < 1 {
			return 0, 0, 0, fmt.Errorf("the step of %q must be a number from 1 up", item)
		}
	}
	if body == "*" {
		return f.low, f.high, step, nil
	}
	from, to, ranged := strings.Cut(body, "-")
	low, err = f.value(from)
	if err != nil || !ranged && !stepped {
		return low, low, step, err
	}
	if !ranged {
		return low, f.high, step, nil
	}
	if high, err = f.value(to); err != nil {
		return 0, 0, 0, err
	}
	if f.isWeekday() && high == 0 && low > 0 {
		high = 7
	}
	if low > high {
		return 0, 0, 0, fmt.Errorf("the range %q runs backwards; write it as %d-%d,%d-%d",
			body, low, f.high, f.low, high)
	}
	return low, high, step, nil
}

func (f field) value(text string) (int, error) {
	if i := slices.Index(f.names, text); i >= 0 {
		return f.low + i, nil
	}
	if n := number(text); n >= f.low && n <= f.high {
		return n, nil
	}
	if f.names != nil {
		return 0, fmt.Errorf("%q is not a number from %d to %d or a name such as %s", text, f.low, f.high, f.names[1])
	}
	return 0, fmt.Errorf("%q is not a number from %d to %d", text, f.low, f.high)
}

func (f field) isWeekday() bool { return f.high == 7 }

// spell writes a span for the library, which knows Sunday only as 0.
func (f field) spell(low, high, step int) string {
	sunday := ""
	if f.isWeekday() && high == 7 {
		if low == 7 {
			return "0"
		}
		if (high-low)%step == 0 {
			sunday = ",0"
		}
		high = 6
	}
	return strconv.Itoa(low) + "-" + strconv.Itoa(high) + "/" + strconv.Itoa(step) + sunday
}

// number returns the value of decimal digits, or -1.
func number(text string) int {
	n, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return -1
	}
	return int(n)
}
