// Client triggers a stored routine on a server, follows its job, and puts each of its asks to you.
//
//	REMIT_SERVER=https://remit.example.com REMIT_TOKEN=… go run ./examples/client nightly
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/remit-run/remit/client"
	"github.com/remit-run/remit/jobctx"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("name one routine")
	}
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, routine string) error {
	c, err := client.New(os.Getenv("REMIT_SERVER"), os.Getenv("REMIT_TOKEN"))
	if err != nil {
		return err
	}
	job, err := c.Trigger(ctx, routine, client.Trigger{})
	if err != nil {
		return err
	}
	return c.Follow(ctx, job.ID, nil, func(e jobctx.Event) error {
		fmt.Println(e.Type, e.Tool, e.State)
		if e.Type != jobctx.ApprovalRequested {
			return nil
		}
		fmt.Printf("approve %s %q? [y/N] ", e.Tool, e.Params)
		var word string
		_, _ = fmt.Scanln(&word) // no answer is a no
		_, err := c.Decide(ctx, e.ApprovalID, jobctx.Answer{Approve: word == "y"})
		return err
	})
}
