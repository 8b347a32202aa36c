//go:build !linux

package sandbox

import (
	"errors"
	"os"
)

// openSocket is never needed outside Linux, where no command is confined.
func openSocket(string) (*os.File, string, error) { return nil, "", errors.ErrUnsupported }
