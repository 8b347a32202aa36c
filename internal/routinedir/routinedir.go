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
		if file := filepath.Join(dir, entry.Name()); entry.Type().IsRegular() && excepted == nil ||
			wanted(file, excepted) {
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
	return err != nil || target.Mode().IsRegular() && !slices.ContainsFunc(excepted, func(other fs.FileInfo) bool {
		return os.SameFile(target, other)
	})
}

// A sub-folder may be a workspace of any size, so Nested looks at the nearest few folders and files alone.
const (
	maxNestedFolders = 200
	maxNestedFiles   = 50
)

// Nested returns files in a folder's sub-folders that List would return if they were in the folder itself.
func Nested(dir string) (files []string) {
	queue := subFolders(dir)
	for i := 0; i < min(len(queue), maxNestedFolders) && len(files) < maxNestedFiles; i++ {
		found, _ := List(queue[i]) // a folder that cannot be read has nothing to warn of
		files = append(files, found...)
		queue = append(queue, subFolders(queue[i])...)
	}
	return files[:min(len(files), maxNestedFiles)]
}

func subFolders(dir string) (folders []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			folders = append(folders, filepath.Join(dir, entry.Name()))
		}
	}
	return folders
}
