package config

import (
	"fmt"

	"github.com/remit-run/remit/jobctx"
)

// leastMemory is less than bash needs, so a smaller size has surely lost its unit.
const leastMemory jobctx.Size = 1 << 20

var memoryForm = parsed(func(_ value, s string) (size jobctx.Size, err error) {
	if err = size.UnmarshalText([]byte(s)); err == nil && size < leastMemory {
		err = fmt.Errorf("%.40q is less than %s, in which nothing runs: add a unit, as in 512M or 2G", s, leastMemory)
	}
	return size, err
})

var resourcesForm = object(func(r *jobctx.Resources) []field {
	return []field{
		key("memory", "Memory in use at one time, such as 512M or 2G.", memoryForm, &r.Memory),
		key("processes", "Processes that exist at one time.", integer(1, unbounded), &r.Processes),
	}
})
