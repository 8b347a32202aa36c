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
	var files []string
	for _, entry := range entries {
		if !routineName(entry.Name()) {
			continue
		}
		// A link that leads nowhere is kept, so that loading it says what is wrong.
		file := filepath.Join(dir, entry.Name())
		if target, err := os.Stat(file); err != nil || target.Mode().IsRegular() && !among(target, except) {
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

func among(file fs.FileInfo, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		other, err := os.Stat(path)
		return err == nil && os.SameFile(file, other)
	})
}
