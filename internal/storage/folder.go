package storage

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/remit-run/remit/internal/resource"
)

// folderMemory is how long a folder with no routines stays protected after a server last said that it follows it.
const folderMemory = 2 * time.Minute

// isFollowed selects the folders that a server follows, or that stored routines come from.
const isFollowed = `(seen_at > ? OR EXISTS (
	SELECT 1 FROM routines WHERE folder = folders.path AND paused <> 'removed'))`

type folderRow struct {
	Path        string `gorm:"primaryKey"`
	NotedAt     millis `gorm:"primaryKey"`
	ProtectedAt millis
	Machine     string
	SeenAt      millis
}

func (folderRow) TableName() string { return "folders" }

// A Folder is a routines folder, which no job may write to.
type Folder struct {
	Path string
	// Local is set if a server with this data folder has followed it.
	Local bool
}

// Folders returns the routines folders that workers must protect, by path.
func (s *Store) Folders(ctx context.Context) (folders []Folder, err error) {
	err = s.reader(ctx).Model(&folderRow{}).
		Select("path, COUNT(CASE WHEN machine = ? THEN 1 END) > 0 AS local", s.machine).
		Where(isFollowed, at(s.Now().Add(-folderMemory))).
		Group("path").Order("path").Scan(&folders).Error
	return folders, wrap("list routines folders", err)
}

// NoteFolder says that a server begins to follow a folder. That starts an Exposure, which lasts until EndExposure.
func (s *Store) NoteFolder(ctx context.Context, path string) error {
	return s.transact(ctx, func(t tx) error {
		row := folderRow{Path: path, NotedAt: at(t.now), Machine: s.machine, SeenAt: at(t.now)}
		return t.createIfAbsent(&row).Error
	})
}

// RenewFolder says that a server still follows a folder. Call it at least once a minute.
func (s *Store) RenewFolder(ctx context.Context, path string) error {
	return s.transact(ctx, func(t tx) error {
		renewed := t.Model(&folderRow{}).Where("path = ?", path).Update("seen_at", at(t.now))
		if renewed.Error != nil || renewed.RowsAffected > 0 {
			return renewed.Error
		}
		// it was pruned in an outage
		return t.Create(&folderRow{path, at(t.now), at(t.now), s.machine, at(t.now)}).Error
	})
}

// An Exposure is a time in which a folder was known to hold routines, while some worker's jobs could still write there.
type Exposure struct{ From, Until time.Time }

// EndExposure says that every live worker protects a folder, and returns all of its exposures on this machine.
// If no worker had to be waited for, the latest one counts as none.
func (s *Store) EndExposure(ctx context.Context, path string, waited bool) (exposures []Exposure, err error) {
	err = s.transact(ctx, func(t tx) error {
		var rows []folderRow
		err := t.Where("path = ? AND machine = ?", path, s.machine).Order("noted_at DESC").Find(&rows).Error
		if err != nil {
			return err
		}
		exposures = nil
		for i, row := range rows {
			if row.ProtectedAt == 0 {
				row.ProtectedAt = at(t.now) + 1
				if i == 0 && !waited {
					row.ProtectedAt = row.NotedAt
				}
				if err := t.Save(&row).Error; err != nil {
					return err
				}
			}
			if row.ProtectedAt > row.NotedAt {
				exposures = append(exposures, Exposure{row.NotedAt.time(), row.ProtectedAt.time()})
			}
		}
		return nil
	})
	return exposures, err
}

// pruneFolders deletes the rows that say nothing more: they have no exposure, and another row covers their folder
// or it is no longer followed.
func (t tx) pruneFolders() error {
	const prune = `
		DELETE FROM folders WHERE protected_at = noted_at AND (NOT ` + isFollowed + ` OR EXISTS (
			SELECT 1 FROM folders AS later
			WHERE later.path = folders.path AND later.machine = folders.machine AND later.noted_at > folders.noted_at))`
	return t.Exec(prune, at(t.now.Add(-folderMemory))).Error
}

// LocalFolders returns the paths of those folders that are on this machine.
func LocalFolders(folders []Folder) (paths []string) {
	for _, folder := range folders {
		if _, err := os.Lstat(folder.Path); folder.Local || !errors.Is(err, fs.ErrNotExist) {
			paths = append(paths, folder.Path)
		}
	}
	return paths
}

type fileProblemRow struct{ Folder, Path, Problem string }

func (fileProblemRow) TableName() string { return "file_problems" }

// SetFileProblems replaces the problems of a folder's files.
func (s *Store) SetFileProblems(ctx context.Context, folder string, problems []resource.FileProblem) error {
	return s.transact(ctx, func(t tx) error {
		if err := t.Delete(&fileProblemRow{}, "folder = ?", folder).Error; err != nil {
			return err
		}
		for _, p := range problems {
			row := fileProblemRow{folder, storable(p.Path), storable(p.Problem)}
			if err := t.createIfAbsent(&row).Error; err != nil {
				return err
			}
		}
		return nil
	})
}

// FileProblems returns the problems in the folders that a server follows now, by path.
func (s *Store) FileProblems(ctx context.Context) ([]resource.FileProblem, error) {
	problems := []resource.FileProblem{}
	db := s.reader(ctx)
	followed := db.Model(&folderRow{}).Select("path").Where("seen_at > ?", at(s.Now().Add(-folderMemory)))
	err := db.Model(&fileProblemRow{}).Where("folder IN (?)", followed).Order("path").Find(&problems).Error
	return problems, err
}
