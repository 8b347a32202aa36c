// Package timespan reads lengths of time as people write them in files and flags.
package timespan

import (
	"fmt"
	"regexp"
	"strings"
	"time"
)

var daysFirst = regexp.MustCompile(`^(\d+(?:\.\d+)?)d(\d.*)?$`)

// Parse reads a length of time such as 90s, 1h30m or 2d. A day is 24 hours. None is negative.
func Parse(text string) (time.Duration, error) {
	const century = 100 * 365 * 24 * time.Hour
	days, rest := "0", strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if match := daysFirst.FindStringSubmatch(rest); match != nil {
		days, rest = match[1], "0s"+match[2]
	}
	daysAsHours, dayErr := time.ParseDuration(days + "h")
	length, err := time.ParseDuration(rest)
	switch {
	case err != nil || dayErr != nil || length < 0:
		return 0, fmt.Errorf("%.40q is not a duration: write numbers with units, such as 90s, 1h30m or 2d", text)
	case daysAsHours > century/24 || length > century:
		return 0, fmt.Errorf("%.40q is over a hundred years: write a shorter duration", text)
	}
	return daysAsHours*24 + length, nil
}
