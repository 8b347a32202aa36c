package jobctx

// More kinds of notice.
const (
	// NoticeStalled says that a routine's jobs cannot start: no worker takes them, or hung jobs fill every slot.
	NoticeStalled NoticeKind = "stalled"
	// NoticeMessage carries the text of a `notify` step.
	NoticeMessage NoticeKind = "message"
	// NoticeOverdue says that no job has succeeded for as long as `expect` allows.
	NoticeOverdue NoticeKind = "overdue"
	// NoticeLate says that a job has taken longer than `expect` allows.
	NoticeLate NoticeKind = "late"
)
