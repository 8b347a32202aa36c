// Package routinedir says which files of a folder are routines.
package routinedir

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// List returns the .yaml, .yml and .json files directly in a folder, by name. It leaves out
// hidden files, editors' backups and schemas, and the files in except, however their paths are spelt.
func List(dir string, except ...string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, fmt.Errorf("list routines: %w", err)
	}
	var excepted []fs.FileInfo
	for _, path := range except {
		if info, err := os.Stat(path); err == nil {
			excepted = append(excepted, info)
		}
	}
	var files []string
	for _, entry := range entries {
		if !routineName(entry.Name()) {
			continue
		}
		if file := filepath.Join(dir, entry.Name()); entry.Type().IsRegular() && excepted == nil || wanted(file, excepted) {
			files = append(files, file)
		}
	}
	return files, nil
}

func routineName(name string) bool {
	if strings.ContainsAny(name[:1], ".#~") || strings.HasSuffix(name, "schema.json") {
		return false
	}
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

// wanted keeps a link that leads nowhere, so that loading it says what is wrong.
func wanted(file string, excepted []fs.FileInfo) bool {
	target, err := os.Stat(file)
	return err != nil || target.Mode().IsRegular() && !slices.ContainsFunc(excepted, func(other fs.FileInfo) bool { return os.SameFile(target, other) })
}
