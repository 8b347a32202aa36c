package config

import "github.com/remit-run/remit/jobctx"

var approversForm = pointer(then(object(
	key("names", "Tokens, browser sessions or Slack users. The default is anyone who may answer asks.", listOf(text),
		func(a *jobctx.Approvers) *[]string { return &a.Names }),
	key("count", "How many distinct people must approve. The default is 1.", integer(1, unbounded),
		func(a *jobctx.Approvers) *int { return &a.Count }),
	key("not_requester", "Whoever asked for the job may not approve it.", boolean,
		func(a *jobctx.Approvers) *bool { return &a.NotRequester }),
), func(v value, a jobctx.Approvers) jobctx.Approvers {
	if err := a.Validate(); err != nil {
		v.fail("%v", err)
	}
	return a
}))
