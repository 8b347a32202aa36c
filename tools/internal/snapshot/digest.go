package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/remit-run/remit/tools/internal/realpath"
)

// contents digests a file by its bytes, and a folder by its entries' names, sizes and times. A missing path gives "".
func contents(ctx context.Context, path string) string {
	info, err := os.Lstat(path)
	switch {
	case err != nil:
		return ""
	case info.IsDir():
		return tree(ctx, path, ".git")
	case !info.Mode().IsRegular():
		return info.Mode().Type().String()
	}
	h := sha256.New()
	f, _, err := realpath.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return ""
	}
	if err == nil {
		_, err = io.Copy(h, f)
		_ = f.Close() // it was only read
	}
	_, _ = fmt.Fprint(h, info.Mode(), err) // a hash takes every write
	return sum(h)
}

// tree digests the files below root, leaving out each folder that is named skip.
// What vanishes during the walk counts as never having been there.
func tree(ctx context.Context, root, skip string) string {
	h := sha256.New()
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			if !errors.Is(err, fs.ErrNotExist) {
				_, _ = fmt.Fprintln(h, path, err)
			}
			return ctx.Err()
		}
		if entry.IsDir() && entry.Name() == skip {
			return fs.SkipDir
		}
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			_, _ = fmt.Fprintf(h, "%q %v %d %d\n", path, info.Mode(), info.Size(), info.ModTime().UnixNano())
		}
		return ctx.Err()
	})
	_, _ = fmt.Fprint(h, err)
	return sum(h)
}

func sum(h hash.Hash) string { return hex.EncodeToString(h.Sum(nil)[:16]) }
