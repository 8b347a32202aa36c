package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"time"

	"github.com/nicholas-fedor/shoutrrr/pkg/router"
	"github.com/nicholas-fedor/shoutrrr/pkg/services/push/ntfy"
	"github.com/nicholas-fedor/shoutrrr/pkg/types"
)

// Each message is sent by a short-lived copy of this program. Shoutrrr takes no context, several of its services never
// time out or close their connections, and most use the global HTTP transport. A process can be killed, takes its
// sockets with it, and may replace that transport.

// senderName is the first argument of such a process.
const senderName = "remit-notify"

// An order is what a sender reads on its standard input, where no other user can see the address.
type order struct {
	Address, Text string
	Params        types.Params
}

// An outcome is what a sender prints.
type outcome struct {
	Sent       bool
	Error      string
	RetryAfter time.Duration
}

// This is in init so that a program which embeds the server needs no hook in its main.
func init() {
	if len(os.Args) != 1 || os.Args[0] != senderName {
		return
	}
	time.AfterFunc(sendTimeout+stopGrace, func() { os.Exit(1) }) // a server that has died cannot kill it
	var o order
	err := json.NewDecoder(os.Stdin).Decode(&o)
	if err == nil {
		err = o.carryOut()
	}
	result := outcome{Sent: err == nil}
	if err != nil {
		busy, _ := errors.AsType[busyError](err)
		result.Error, result.RetryAfter = err.Error(), busy.wait
	}
	_ = json.NewEncoder(os.Stdout).Encode(result) // the server takes silence for a failure
	os.Exit(0)
}

// carryOut sends the message. It changes the process's HTTP transport.
func (o order) carryOut() error {
	var refusal error
	guarded := func(next http.RoundTripper) http.RoundTripper {
		return transport{next: next, refused: func(err error) { refusal = err }}
	}
	http.DefaultTransport = guarded(http.DefaultTransport)
	service, err := new(router.ServiceRouter).Locate(o.Address)
	if err != nil {
		return cmp.Or(refusal, err)
	}
	switch own := service.(type) { // these make transports of their own
	case *ntfy.Service:
		own.SetHTTPClient(&http.Client{Transport: guarded(ntfyTransport(own.Config))})
	case interface{ GetHTTPClient() *http.Client }:
		own.GetHTTPClient().Transport = guarded(own.GetHTTPClient().Transport)
	}
	err = service.Send(o.Text, &o.Params)
	return cmp.Or(refusal, err)
}

// ntfyTransport is the one that the service would make, and gives no access to.
func ntfyTransport(config *ntfy.Config) *http.Transport {
	return &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: config.DisableTLSVerification}}
}

// dispatch has a sender carry out the order, and kills it when ctx ends.
func (o order) dispatch(ctx context.Context) (result outcome, err error) {
	program := "/proc/self/exe" // it still works after an upgrade has replaced the file
	if runtime.GOOS != "linux" {
		if program, err = os.Executable(); err != nil {
			return result, err
		}
	}
	input, err := json.Marshal(o)
	if err != nil {
		return result, err
	}
	cmd := exec.CommandContext(ctx, program)
	cmd.Args, cmd.Stdin = []string{senderName}, bytes.NewReader(input)
	output, err := cmd.Output()
	switch {
	case json.Unmarshal(output, &result) == nil:
		return result, nil
	case ctx.Err() != nil:
		return result, errors.New("the endpoint did not answer in time")
	}
	return result, fmt.Errorf("the process that sends it gave no answer: %w",
		cmp.Or(err, errors.New("it printed none")))
}
