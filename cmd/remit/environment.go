package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// environmentFile, in the data folder, names the variables that the last server or worker there was started with.
// A service gets them from its environment file, and a command in somebody's shell does not. That command
// would quietly use another database, or seal secrets under another key.
const environmentFile = "environment"

// noteEnvironment records which of those variables this process has. It records none of their values.
func (a *app) noteEnvironment() error {
	var set []string
	for _, name := range []string{"REMIT_DB", "REMIT_KEY"} {
		if os.Getenv(name) != "" {
			set = append(set, name)
		}
	}
	dir, err := a.dataDir()
	if err != nil {
		return err
	}
	path := filepath.Join(dir, environmentFile)
	if len(set) > 0 {
		return os.WriteFile(path, []byte(strings.Join(set, "\n")+"\n"), 0o600)
	}
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// checkEnvironment returns an error if this command lacks a variable that the data folder's server has.
func (a *app) checkEnvironment() error {
	if a.server != "" {
		return nil
	}
	dir, err := a.dataDir()
	if err != nil {
		return err
	}
	path := filepath.Join(dir, environmentFile)
	noted, _ := os.ReadFile(path) // most data folders have none
	var missing []string
	for name := range strings.FieldsSeq(string(noted)) {
		if os.Getenv(name) == "" && (name != "REMIT_DB" || a.db == "") {
			missing = append(missing, name)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return fmt.Errorf("the server on this data folder has %s set and this command does not, so they use different "+
		"databases or keys; give the command the server's environment (remit.service says how), "+
		"or delete %s if that server is gone for good", strings.Join(missing, " and "), path)
}
