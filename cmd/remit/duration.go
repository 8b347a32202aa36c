package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/remit-run/remit/internal/timespan"
)

// A duration is a flag that takes lengths of time as files do, days included.
type duration struct {
	value *time.Duration
	text  string
}

func durationFlag(cmd *cobra.Command, value *time.Duration, name, preset, usage string) {
	d := &duration{value: value}
	if err := d.Set(preset); err != nil {
		panic(err) // presets are constants
	}
	cmd.Flags().Var(d, name, usage)
}

func (d *duration) String() string { return d.text }

func (d *duration) Type() string { return "TIME" }

func (d *duration) Set(text string) (err error) {
	d.text = text
	*d.value, err = timespan.Parse(text)
	if err == nil && *d.value == 0 {
		return errors.New("it must be longer than zero")
	}
	return err
}
