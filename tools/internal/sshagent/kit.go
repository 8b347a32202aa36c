package sshagent

import (
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"

	"github.com/remit-run/remit/internal/shellword"
	"github.com/remit-run/remit/tools/internal/sandbox"
)

// Socket is the agent's name in a command's kit.
const Socket = "agent"

const config = `UserKnownHostsFile "%s/known_hosts"
GlobalKnownHostsFile /dev/null
StrictHostKeyChecking yes
UpdateHostKeys no
CheckHostIP no
IdentityFile none
BatchMode yes
`

// Kit returns the files and variables with which OpenSSH's programs use the agent and its known hosts.
// No variable names ssh's settings, and they lie where the sandbox cannot put them, so scripts stand first on the path.
func (a *Agent) Kit(dir, path string) ([]sandbox.File, []string) {
	files := []sandbox.File{
		{Name: Socket, Mode: fs.ModeSocket},
		{Name: "known_hosts", Mode: 0o400, Data: []byte(a.knownHosts)},
		{Name: "ssh_config", Mode: 0o400, Data: fmt.Appendf(nil, config, dir)},
	}
	for _, name := range []string{"ssh", "scp", "sftp"} {
		if program, err := exec.LookPath(name); err == nil && filepath.IsAbs(program) {
			script := fmt.Sprintf("#!/bin/sh\nexec %s -F %s \"$@\"\n",
				shellword.Quote(program), shellword.Quote(dir+"/ssh_config"))
			files = append(files, sandbox.File{Name: "bin/" + name, Mode: 0o500, Data: []byte(script)})
		}
	}
	return files, []string{
		"SSH_AUTH_SOCK=" + dir + "/" + Socket, "SSH_KNOWN_HOSTS=" + dir + "/known_hosts",
		"PATH=" + dir + "/bin:" + path,
	}
}
