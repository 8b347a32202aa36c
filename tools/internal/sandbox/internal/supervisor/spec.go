// Package supervisor is the half of the sandbox that runs in a re-executed
// copy of the program. It confines a command, starts it, and ends its whole
// process tree when the command exits, the lease passes or the worker goes.
// After a clean end it can be given another.
//
// It takes over from init, so it must import very little: Go initialises a
// package as soon as its imports are ready, and whatever is initialised
// earlier is paid for by every supervisor.
package supervisor

import (
	"io/fs"
	"syscall"
	"time"
)

// Name is the argv[0] that turns the program into a supervisor.
const Name = "remit-supervisor"

// A Mode says how a command is confined.
type Mode string

// The modes. An unknown one runs nothing.
const (
	Host       Mode = "host"
	Namespaces Mode = "namespaces"
	Landlock   Mode = "landlock"
)

// A Kind says what the command finds at a path.
type Kind int

// The kinds. Landlock uses only ReadOnly, Writable and Device.
const (
	Empty     Kind = iota // nothing of the host's, and read-only
	ReadOnly              // the host's file or tree
	Writable              // the host's file or tree
	Device                // the host's device node
	Private               // a writable folder: the host's Target, or else a fresh one
	Processes             // the sandbox's own /proc
	Terminals             // the sandbox's own /dev/pts
	Link                  // a symbolic link to Target
)

// A Place is one entry of the command's view of the file system.
type Place struct {
	Path   string
	Kind   Kind
	Target string
	// Guard marks a place that protects something, so that failing to set it
	// up stops the command. Any other place may have vanished.
	Guard bool
	// OnHost marks a place in one of the host's folders, where the supervisor
	// must not create a missing mount point.
	OnHost bool
}

// A Spec is the worker's first message. Each later one is an Order,
// and closing the connection kills the command.
type Spec struct {
	Mode     Mode
	Args     []string
	Env      []string
	Dir      string
	Stdin    bool    // false gives the command /dev/null
	Places   []Place // parents come first
	Tmp      string  // under Landlock, a folder to create and afterwards remove
	Proxy    bool
	Loopback []int
	Lease    int64 // Unix milliseconds
	StartBy  int64 // likewise, or 0
	ABI      int   // the Landlock version to use; 0 is none

	// Questions is set if the worker answers them.
	Questions bool
	// Kit is a folder of the sandbox's own, in which to put Files. Under Landlock it is created and afterwards removed.
	Kit   string
	Files []File

	// Grace is how long processes have to end, after SIGTERM or after the first process has exited.
	Grace time.Duration
	// Timeout is how long the first process may run. Zero means no limit.
	Timeout time.Duration

	// Memory, in bytes, and Processes bound the whole process tree. Zero sets no bound.
	Memory, Processes int64
}

// A Resource is something of which a command may use only so much.
type Resource string

// The resources, as a routine's file names them.
const (
	Memory       Resource = "memory"
	ProcessCount Resource = "processes"
)

// A File is one that the command is given. A socket among them leads to the worker.
type File struct {
	Name string
	Mode fs.FileMode
	Data []byte
}

// An Order is what the worker wants of a command that is running.
type Order struct {
	Lease int64 // takes the place of the Spec's
	Stop  bool  // asks for SIGTERM, and SIGKILL after the Spec's Grace
}

// A Message is the byte that starts each of the supervisor's messages.
type Message byte

// The messages, in the order in which they may come.
const (
	LoopbackListener Message = 'L' // comes with a listening socket
	ProxyListener    Message = 'P' // likewise
	NameServer       Message = 'N' // comes with a UDP socket, at which DNS queries arrive
	Questions        Message = 'Q' // comes with a socket, at which each packet is a Question
	Started          Message = 'S' // the command is running
	Finished         Message = 'F' // is followed by a Result
	Idle             Message = 'I' // comes on the supervisor's own line, once it can take another command
)

// A Question is the first byte of a packet in which the supervisor asks the worker for a way out.
// The rest is its subject. A socket comes with it, on which the worker sends one byte: an errno, or 0 for yes.
type Question byte

// The questions.
const (
	// AskTCP is about an address and port. After a yes, the supervisor sends its end of the command's connection.
	AskTCP Question = 'T'
	// AskService is about the name of a socket among the Files, and goes on as AskTCP does.
	AskService Question = 'S'
	// AskUnix is about the absolute path of a socket of the host's. A yes comes with a reference to its file.
	AskUnix Question = 'U'
	// AskNames has no subject and gets no answer. Each packet on its socket is a DNS query.
	AskNames Question = 'N'
)

// Unlisted is the answer for what lies outside the scopes.
const Unlisted = syscall.EACCES

// A Result says how a command ended. No process of it is left by then.
type Result struct {
	Code    int
	Expired bool // the lease or StartBy passed
	Stale   bool // nothing ran, because a Guard was no longer as the worker saw it
	Error   string

	Exceeded Resource // the one for whose use the command was killed
	TimedOut bool     // the Spec's Timeout passed
	Killed   []string // the names of the processes that were still running when the Grace ended
}

// The Landlock versions that matter.
const (
	MinimumABI = 3 // Linux 6.2 is the first to stop truncation
	SignalABI  = 6 // keeps signals inside
	SocketABI  = 9 // closes unix sockets that were bound outside
)
