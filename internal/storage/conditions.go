package storage

// A dispatchState says whether a queued job is in Redis, and if not, why. Its column is named hold.
type dispatchState int64

const (
	dispatched dispatchState = iota // it is, or should be
	pending                         // a reconciler dispatches it once ready_at has come
	blocked                         // an earlier job of its routine is live
	locked                          // it has yet to be given its lock
	inLine                          // as many of its parent's children are under way as the step allows
)

// The same states in SQL. They are literals, so that a prepared statement is planned for the value that it has.
const (
	sqlDispatched = "0"
	sqlPending    = "1"
	sqlBlocked    = "2"
	sqlLocked     = "3"
	sqlInLine     = "4"

	isDispatched = "hold = " + sqlDispatched
	isPending    = "hold = " + sqlPending
	isBlocked    = "hold = " + sqlBlocked
	isUnblocked  = "hold < " + sqlBlocked
)

// sqlReleased is the next state of a job whose turn has come. Its lock is the last thing that it waits for.
const sqlReleased = "CASE WHEN lock_name = '' THEN " + sqlPending + " ELSE " + sqlLocked + " END"

// An awaited is what a waiting job waits for. The zero value is a person.
type awaited string

const (
	awaitsChildren awaited = "children"
	awaitsTime     awaited = "time"
)

// A cleanupState says where a job stands with its finally. The zero value is that of a job without one.
type cleanupState string

const (
	cleanupArmed cleanupState = "armed"
	cleanupDue   cleanupState = "due" // its other steps have ended
)

// Conditions that repeat those of the indexes jobs_live_children and jobs_lock.
const (
	isLiveChild = "parent <> '' AND ended_at = 0"
	needsLock   = "lock_name <> '' AND ended_at = 0"
)

// Conditions that find jobs by the index jobs_state. It leaves out the jobs that succeeded,
// and SQLite uses a partial index only if the query repeats its condition.
const (
	isLive    = "state <> 'succeeded' AND state IN ('queued', 'running', 'waiting')"
	isQueued  = "state <> 'succeeded' AND state = 'queued'"
	isRunning = "state <> 'succeeded' AND state = 'running'"
)

// A planner uses no index for a column within an expression. These keep it off one that looks good and is not.
const (
	// For jobs that are named by id. By jobs_state, each statement would read the whole backlog.
	stillQueued  = "state || '' = 'queued'"
	stillRunning = "state || '' = 'running'"
	stillPending = "hold + 0 = " + sqlPending
	stillBlocked = "hold + 0 = " + sqlBlocked
	// For a routine's live jobs, which are few. By jobs_routine, the statement would read its whole history.
	routineUnindexed = "routine || ''"
)
