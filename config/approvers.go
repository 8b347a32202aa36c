package config

import "github.com/remit-run/remit/jobctx"

var approversForm = pointer(then(object(func(a *jobctx.Approvers) []field {
	return []field{
		key("names", "Tokens, browser sessions or Slack users. The default is anyone who may answer asks.",
			listOf(text), &a.Names),
		key("count", "How many distinct people must approve. The default is 1.", integer(1, unbounded), &a.Count),
		key("not_requester", "Whoever asked for the job may not approve it.", boolean, &a.NotRequester),
	}
}), func(v value, a jobctx.Approvers) jobctx.Approvers {
	if err := a.Validate(); err != nil {
		v.fail("%v", err)
	}
	return a
}))
