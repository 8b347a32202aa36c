package slackapp

import (
	"context"
	"fmt"
	"strings"

	"github.com/slack-go/slack"

	"github.com/remit-run/remit/internal/plain"
	"github.com/remit-run/remit/server/internal/notify"
)

const (
	// Slack takes 3,000 characters in a section.
	sectionBytes = 2900
	maxSections  = 4

	approveAction = "approve"
	denyAction    = "deny"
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

// Send posts a message. An ask gets an Approve button only if the message shows all of it.
func (a *App) Send(ctx context.Context, m notify.Message) error {
	body, whole := sections(m.Text)
	blocks := append([]slack.Block{slack.NewHeaderBlock(plainText(m.Title))}, body...)
	if !whole {
		blocks = append(blocks, aside("This is too long to show in full here. Open it in Remit."))
	}
	var buttons []slack.BlockElement
	if m.Ask != nil {
		if said := plain.Line(m.Ask.Said); said != "" {
			blocks = append(blocks, slack.NewDividerBlock(), aside(fmt.Sprintf("The model said, and nobody has verified: %.500s", said)))
		}
		if whole {
			buttons = append(buttons, slack.NewButtonBlockElement(approveAction, string(m.Ask.ID), plainText("Approve")).WithStyle(slack.StylePrimary))
		}
		buttons = append(buttons, slack.NewButtonBlockElement(denyAction, string(m.Ask.ID), plainText("Deny")).WithStyle(slack.StyleDanger))
	}
	if m.Link != "" {
		buttons = append(buttons, slack.NewButtonBlockElement("open", "", plainText("Open in Remit")).WithURL(m.Link))
	}
	if len(buttons) > 0 {
		blocks = append(blocks, slack.NewActionBlock("", buttons...))
	}
	routine, _, _ := strings.Cut(m.Text, "\n")
	_, _, err := a.client.PostMessageContext(ctx, a.settings.Channel, content(m.Title+". "+routine, blocks...))
	return err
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
