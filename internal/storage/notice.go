package storage

import "github.com/remit-run/remit/internal/notice"

// A Notice is stored in the same transaction as what it reports, so that a restart loses none.
type Notice = notice.Notice

func (t tx) notify(notices ...Notice) error {
	return insert(t, "notices (id, kind, routine, job, approval, detail, created_at)", "", notices,
		func(n Notice) []any {
			return []any{
				newID(), string(n.Kind), n.Routine, string(n.Job), string(n.Approval), storable(n.Detail),
				int64(at(t.now)),
			}
		})
}
