package slackapp

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/slack-go/slack"

	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/jobctx"
	"github.com/remit-run/remit/server/internal/notify"
	"github.com/remit-run/remit/server/internal/reply"
	"github.com/remit-run/remit/server/internal/service"
)

const (
	// Slack takes 3,000 characters in a section.
	sectionBytes = 2900
	maxSections  = 4
	// asideRunes fits a block even if each one is escaped as &amp;.
	asideRunes = sectionBytes / len("&amp;")

	approveAction = "approve"
	denyAction    = "deny"

	tooLong = "This is too long to show in full here. Open it in Remit."
)

func plainText(escaped string) *slack.TextBlockObject {
	return slack.NewTextBlockObject(slack.PlainTextType, escaped, false, false)
}

// sections returns text as blocks in which nothing is markup, and whether all of it fits.
func sections(text string) (blocks []slack.Block, whole bool) {
	var part strings.Builder
	flush := func() {
		blocks = append(blocks, slack.NewSectionBlock(plainText(part.String()), nil, nil))
		part.Reset()
	}
	for _, c := range text {
		if part.Len() >= sectionBytes {
			flush()
			if len(blocks) == maxSections {
				return blocks, false
			}
		}
		part.WriteString(notify.SlackText.Replace(string(c)))
	}
	flush()
	return blocks, true
}

func aside(text string) slack.Block {
	return slack.NewContextBlock("", plainText(notify.SlackText.Replace(text)))
}

// titled is sections under a heading, with a note if the text does not fit.
func titled(title, text string) (blocks []slack.Block, whole bool) {
	body, whole := sections(text)
	blocks = append([]slack.Block{slack.NewHeaderBlock(plainText(title))}, body...)
	if !whole {
		blocks = append(blocks, aside(tooLong))
	}
	return blocks, whole
}

// Send posts a message.
func (a *App) Send(ctx context.Context, m notify.Message) error {
	_, _, err := a.client.PostMessageContext(ctx, a.settings.Channel, compose(m))
	return err
}

// compose gives an ask an Approve button only if the message shows all of it.
func compose(m notify.Message) slack.MsgOption {
	text := m.Text
	if m.Ask != nil {
		text = notify.Describe(*m.Ask)
	}
	blocks, whole := titled(m.Title, text)
	var buttons []slack.BlockElement
	if m.Ask != nil {
		if said := plain.Line(m.Ask.Said); said != "" {
			blocks = append(blocks, slack.NewDividerBlock())
			for part := range slices.Chunk([]rune("The model said, and nobody has verified: "+said), asideRunes) {
				blocks = append(blocks, aside(string(part)))
			}
		}
		if whole {
			buttons = append(buttons, slack.NewButtonBlockElement(approveAction, string(m.Ask.ID),
				plainText("Approve")).WithStyle(slack.StylePrimary))
		}
		buttons = append(buttons,
			slack.NewButtonBlockElement(denyAction, string(m.Ask.ID), plainText("Deny")).WithStyle(slack.StyleDanger))
	}
	if m.Link != "" {
		buttons = append(buttons, slack.NewButtonBlockElement("open", "", plainText("Open in Remit")).WithURL(m.Link))
	}
	if len(buttons) > 0 {
		blocks = append(blocks, slack.NewActionBlock("", buttons...))
	}
	routine, _, _ := strings.Cut(m.Text, "\n")
	return content(m.Title+". "+routine, blocks...)
}

// refuseUnseen refuses to approve an ask that no message shows in full, whatever buttons its message has.
func (a *App) refuseUnseen(ctx context.Context, by service.Caller, id jobctx.ApprovalID) error {
	ask, err := a.service.Approval(ctx, by, id)
	if err != nil {
		return err
	}
	if _, whole := sections(notify.Describe(ask)); !whole && ask.State == jobctx.Pending {
		return reply.Refuse(http.StatusConflict, "this ask is too long to show in full in Slack; approve it in Remit")
	}
	return nil
}

// content is a message whose text, which is what a phone's banner shows, is not markup either.
func content(text string, blocks ...slack.Block) slack.MsgOption {
	options := []slack.MsgOption{
		slack.MsgOptionText(text, true), slack.MsgOptionDisableMarkdown(), slack.MsgOptionParse(false),
		slack.MsgOptionDisableLinkUnfurl(), slack.MsgOptionDisableMediaUnfurl(),
	}
	if len(blocks) > 0 {
		options = append(options, slack.MsgOptionBlocks(blocks...))
	}
	return slack.MsgOptionCompose(options...)
}
