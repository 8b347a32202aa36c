package resource

import (
	"time"

	"github.com/remit-run/remit/jobctx"
)

// Remembered is a value that a job kept for its routine's later jobs.
type Remembered struct {
	Key   string `json:"key"`
	Value string `json:"value"`
	// Untrusted is set if the job had read content from outside. It marks the jobs that read the value.
	Untrusted bool         `json:"untrusted,omitzero"`
	Job       jobctx.JobID `json:"job"`
	At        time.Time    `json:"at"`
}
