package storage

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/remit-run/remit/internal/refusal"
	"github.com/remit-run/remit/internal/resource"
)

type toolRow struct {
	Added, Removed int64
	Name           string
	Body, Archive  []byte
}

func (toolRow) TableName() string { return "tools" }

// toolsVersion returns the number of the latest change to the built tools.
func (t tx) toolsVersion() (version int64, _ error) {
	err := t.sql("SELECT tools_version FROM installation").query(func(rows *sql.Rows) error {
		return rows.Scan(&version)
	})
	return version, err
}

// nextToolsVersion takes a number for a change. On PostgreSQL its row lock orders all such changes.
func (t tx) nextToolsVersion() (int64, error) {
	return raw[int64](t.DB, "UPDATE installation SET tools_version = tools_version + 1 RETURNING tools_version")
}

// AddTool stores a tool for the jobs that are made from now on. It refuses a name that is taken, unless replace is set.
func (s *Store) AddTool(
	ctx context.Context, tool resource.BuiltTool, archive []byte, replace bool,
) (resource.BuiltTool, error) {
	tool.Digest = tool.DigestWith(archive)
	err := s.transact(ctx, func(t tx) (err error) {
		if tool.Version, err = t.nextToolsVersion(); err != nil {
			return err
		}
		replaced := t.Exec("UPDATE tools SET removed = ? WHERE name = ? AND removed = 0", tool.Version, tool.Name)
		if replaced.Error != nil {
			return replaced.Error
		}
		if replaced.RowsAffected > 0 && !replace {
			return resource.ToolTaken(tool.Name)
		}
		tool.AddedAt = t.now
		body, err := json.Marshal(tool)
		if err != nil {
			return err
		}
		return t.Create(&toolRow{Added: tool.Version, Name: tool.Name, Body: body, Archive: archive}).Error
	})
	return tool, err
}

// RemoveTool takes a tool from the jobs that are made from now on.
func (s *Store) RemoveTool(ctx context.Context, name string) error {
	return s.transact(ctx, func(t tx) error {
		version, err := t.nextToolsVersion()
		if err != nil {
			return err
		}
		removed := t.Exec("UPDATE tools SET removed = ? WHERE name = ? AND removed = 0", version, storable(name))
		return requireRow(removed,
			refusal.NotFoundf("there is no tool built.%.80s; `remit tool list` names them", name))
	})
}

// BuiltTools returns the tools as they were at a version, by name. One that cannot be read whole is left out,
// since what is not understood may be a limit.
func (s *Store) BuiltTools(ctx context.Context, version int64) (tools []resource.BuiltTool, _ error) {
	var rows []toolRow
	err := s.reader(ctx).Select("added", "name", "body").
		Where("added <= ? AND (removed = 0 OR removed > ?)", version, version).Order("name").Find(&rows).Error
	if err != nil {
		return nil, wrap("list the built tools", err)
	}
	for _, row := range rows {
		var tool resource.BuiltTool
		if err := decodeKnown(row.Body, &tool); err != nil {
			s.log.Warn("a built tool is left out", "tool", row.Name, "error", err)
			continue
		}
		tool.Name, tool.Version = row.Name, row.Added
		tools = append(tools, tool)
	}
	return tools, nil
}

// ToolArchive returns the files of a tool's version. It waits out an outage of the database.
func (s *Store) ToolArchive(ctx context.Context, version int64) ([]byte, error) {
	var row toolRow
	err := persist(ctx, func() error { return s.reader(ctx).Where("added = ?", version).Find(&row).Error })
	return row.Archive, err
}

// pruneTools deletes the versions that are no longer current, and that no live job has.
func (t tx) pruneTools() error {
	const prune = `
		DELETE FROM tools WHERE removed > 0 AND NOT EXISTS (
			SELECT 1 FROM jobs WHERE ` + isLive + ` AND tools_version >= tools.added AND tools_version < tools.removed)`
	return t.Exec(prune).Error
}
