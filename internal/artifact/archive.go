// Package artifact is the archive that a build leaves: its files and its report, as a gzipped tar.
package artifact

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

// MaxBytes bounds the files of an artifact, before compression.
const MaxBytes = 32 << 20

// An Entry is a file or a link of an artifact.
type Entry struct {
	Name       string
	Data       []byte
	Executable bool
	// Link is where a link leads, relative to its folder. It is empty for a file.
	Link string
}

// Pack returns the archive of some entries, with the report as its last file.
func Pack(entries []Entry, r Report) ([]byte, error) {
	report, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("write the report: %w", err)
	}
	entries = append(slices.Clip(entries), Entry{Name: ReportFile, Data: append(report, '\n')})
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	w := tar.NewWriter(zipped)
	for _, e := range entries {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: e.Name, Size: int64(len(e.Data)), Mode: 0o644}
		if e.Link != "" {
			header.Typeflag, header.Linkname = tar.TypeSymlink, e.Link
		} else if e.Executable {
			header.Mode = 0o755
		}
		err := w.WriteHeader(header)
		if err == nil {
			_, err = w.Write(e.Data)
		}
		if err != nil {
			return nil, fmt.Errorf("pack %s: %w", e.Name, err)
		}
	}
	err = errors.Join(w.Close(), zipped.Close())
	return out.Bytes(), err
}
