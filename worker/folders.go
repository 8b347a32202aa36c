package worker

import (
	"context"
	"slices"
	"sync"

	"github.com/remit-run/remit/internal/execution"
	"github.com/remit-run/remit/internal/resource"
	"github.com/remit-run/remit/internal/storage"
)

// A folderGuard keeps a worker's jobs out of the routines folders that any server on its database follows.
type folderGuard struct {
	mu sync.Mutex
	// hosts has one for each policy that the worker has had, since a job may still run under an earlier one.
	hosts []execution.Host
	local []string // the folders that are on this machine
}

func (g *folderGuard) add(host execution.Host) {
	g.mu.Lock()
	defer g.mu.Unlock()
	host.Protect(g.local)
	g.hosts = append(g.hosts, host)
}

// refresh reads the folders anew, and returns those that no job of the worker can write to.
func (g *folderGuard) refresh(ctx context.Context, st jobStore) (protected []string, _ error) {
	folders, err := st.Folders(ctx)
	if err != nil {
		return nil, err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.local = storage.LocalFolders(folders)
	var exposed []string
	for _, host := range g.hosts {
		exposed = append(exposed, host.Protect(g.local)...)
	}
	for _, folder := range folders {
		if !slices.Contains(exposed, folder.Path) {
			protected = append(protected, folder.Path)
		}
	}
	return protected, nil
}

// heartbeat renews the worker's leases, and says which routines folders it protects.
//
// It reads the folders after it has written, and takes no job before it has. A server does the opposite: it writes
// its folder and then reads the workers. So either the server waits for this worker, or this worker knows the folder.
func (w *Worker) heartbeat(ctx context.Context, self resource.Worker) error {
	self.Protects = w.protects
	if err := w.store.Heartbeat(ctx, self); err != nil {
		return err
	}
	protects, err := w.folders.refresh(ctx, w.store)
	if err != nil || slices.Equal(protects, w.protects) {
		return err
	}
	w.protects, self.Protects = protects, protects
	return w.store.Heartbeat(ctx, self)
}
