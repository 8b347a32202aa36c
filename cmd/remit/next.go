package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/internal/cron"
)

const (
	fireFormat = "Mon 2006-01-02 15:04:05 MST"
	maxFires   = 10000
)

// A fireTime is the JSON of next.
type fireTime struct {
	At time.Time `json:"at"`
}

func (a *app) nextCommand() *cobra.Command {
	var zone, from string
	var count int
	cmd := &cobra.Command{
		Use:     "next EXPR",
		Short:   "Print the coming times of a schedule",
		Example: `  remit next "30 2 * * *" --tz Europe/Berlin --from 2027-03-27T00:00:00Z --count 3`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New(`give the schedule as one argument, in quotes, such as "0 2 * * *"`)
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			if count < 1 || count > maxFires {
				return usagef("--count must be from 1 to %d", maxFires)
			}
			schedule, err := cron.Parse(args[0], zone)
			if err != nil {
				return usageError{err}
			}
			at, err := startTime(from, zone)
			if err != nil {
				return err
			}
			if doubt := schedule.Warning(); doubt != "" {
				a.warn(args[0], []string{doubt})
			}
			for range count {
				at = schedule.Next(at)
				if at.IsZero() {
					break
				}
				result(a, fireTime{at}, "%s  %s", at.Format(time.RFC3339), at.Format("Mon MST"))
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&zone, "tz", "UTC", "an IANA time `ZONE`")
	cmd.Flags().StringVar(&from, "from", "",
		"start after this `TIME`, in RFC 3339 form or local to the zone (default now)")
	cmd.Flags().IntVar(&count, "count", 5, "how many times to print")
	return cmd
}

func startTime(text, zoneName string) (time.Time, error) {
	zone, err := cron.Zone(zoneName)
	if text == "" || err != nil {
		return time.Now(), err
	}
	for _, layout := range []string{
		time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateTime, "2006-01-02 15:04", time.DateOnly,
	} {
		if at, err := time.ParseInLocation(layout, text, zone); err == nil {
			return at, nil
		}
	}
	return time.Time{}, usagef("--from %q is not a time such as 2027-03-27T09:00:00Z", text)
}
