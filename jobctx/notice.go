package jobctx

// NoticeStalled says that a routine's jobs cannot start: no worker takes them, or hung jobs fill every slot.
const NoticeStalled NoticeKind = "stalled"
