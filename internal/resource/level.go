package resource

// Level grows whenever the API gains a route or a field that the client sends. A server gives its own in LevelHeader,
// so that a client can tell a server that is too old for a request from a fault of that request.
const (
	Level       = 3
	LevelHeader = "Remit-Api-Level"
)
