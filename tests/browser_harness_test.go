package tests

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/remit-run/remit/internal/testkit"
)

// A browser is one tab of a real Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
	axe string
}

func newBrowser(t *testing.T) browser {
	t.Helper()
	var path string
	for _, name := range []string{os.Getenv("REMIT_TEST_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path == "" {
			path, _ = exec.LookPath(name)
		}
	}
	if path == "" {
		t.Skip("Chromium is not installed")
	}
	axe, err := os.ReadFile(nodeScript(t, "axe-core/axe.min.js"))
	must(t, err)
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.WSURLReadTimeout(httpPatience),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, stop := context.WithTimeout(context.Background(), 8*time.Minute)
	ctx, release := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeTab(); release(); stop() })
	return browser{t, ctx, string(axe)}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	must(b.t, chromedp.Do(b.ctx, steps...))
}

// send returns a step that sends one command of the DevTools protocol.
func send[P, R any](command cdp.Command[P, R], params P) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, t *chromedp.Target) error {
		_, err := cdp.Call(ctx, t, command, params)
		return err
	})
}

// holdScripts keeps the pages' scripts from arriving, as a slow network does, until release is called.
func (b browser) holdScripts() (release func()) {
	b.do(send(fetch.Enable, fetch.EnableParams{Patterns: []*fetch.RequestPattern{{URLPattern: "*/remit.js"}}}))
	return func() { b.do(send(fetch.Disable, cdp.Empty{})) }
}

// untilLoading is until for a page whose scripts are held.
func (b browser) untilLoading(expression string) {
	b.t.Helper()
	testkit.Await(b.t, expression, func() bool {
		return b.holds("document.readyState == 'interactive' && document.styleSheets.length && (" + expression + ")")
	})
}

// block fails the requests for some addresses, and no others.
func (b browser) block(addresses ...string) {
	patterns := []*network.BlockPattern{{URLPattern: "*://*:*/none"}} // an empty list would not be sent
	for _, address := range addresses {
		patterns = append(patterns, &network.BlockPattern{URLPattern: address, Block: true})
	}
	b.do(send(network.SetBlockedURLs, network.SetBlockedURLsParams{URLPatterns: patterns}))
}

// inView waits until the top of an element is in the window.
func (b browser) inView(selector string) {
	b.t.Helper()
	b.until(fmt.Sprintf("(box => box && box.top > -1 && box.top < innerHeight)(document.querySelector(%q)?.getClientRects()[0])", selector))
}

// holds is false, too, while a page is being replaced.
func (b browser) holds(expression string) bool {
	truth, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
	return err == nil && truth
}

func (b browser) until(expression string) {
	b.t.Helper()
	met := false
	defer func() {
		if !met {
			b.t.Logf("the page at %s says:\n%.4000s", b.value("location.href"), b.value("document.body.innerText"))
		}
	}()
	testkit.Await(b.t, expression, func() bool { return b.holds("document.readyState == 'complete' && (" + expression + ")") })
	met = true
}

func (b browser) await(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, text))
}

// value returns what an expression gives, as text.
func (b browser) value(expression string) string {
	text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	return text
}

func (b browser) want(expression, want string) {
	b.t.Helper()
	if got := b.value(expression); got != want {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

func (b browser) lacks(selector, text string) {
	b.t.Helper()
	b.want(fmt.Sprintf("document.querySelector(%q).innerText.includes(%q)", selector, text), "false")
}

func (b browser) count(selector string, want int) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.querySelectorAll(%q).length == %d", selector, want))
}

func (b browser) open(address string) {
	b.t.Helper()
	b.do(chromedp.Navigate(address))
}

// reach scrolls to an element, waits until a finger would land on it, and returns that place.
func (b browser) reach(selector string) (x, y float64) {
	b.t.Helper()
	b.until(fmt.Sprintf(`(e => {
		if (!e) return false;
		e.scrollIntoView({block: "nearest"});
		const box = e.getClientRects()[0];
		window.finger = [box.x + box.width/2, box.y + box.height/2];
		return e.contains(document.elementFromPoint(...finger));
	})(document.querySelector(%q))`, selector))
	_, err := fmt.Sscanf(b.value("finger"), "%g,%g", &x, &y)
	must(b.t, err)
	return x, y
}

func (b browser) tap(selector string) {
	b.t.Helper()
	b.do(chromedp.MouseClickXY(b.reach(selector)))
}

func (b browser) fill(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("(e => e && (e.value = %q, true))(document.querySelector(%q))", text, selector))
}

// sendTwice posts a button's form twice at once, as two taps with no script would, and returns the two pages' addresses and statuses.
func (b browser) sendTwice(selector string) (first, second string) {
	b.t.Helper()
	b.holds(fmt.Sprintf(`window.sent = null, (button => {
		const send = () => fetch(button.form.action, {method: "POST", body: new URLSearchParams(new FormData(button.form, button))});
		Promise.all([send(), send()]).then(pages => window.sent = pages.map(page => page.status + " " + page.url));
	})(document.querySelector(%q))`, selector))
	b.until("window.sent")
	return b.value("sent[0]"), b.value("sent[1]")
}

// fetch returns the status and the text of what a link leads to.
func (b browser) fetch(selector string) string {
	b.t.Helper()
	b.holds(fmt.Sprintf(`window.fetched = "", fetch(document.querySelector(%q).href).then(async r => fetched = r.status + " " + r.headers.get("Content-Type") + "\n" + await r.text())`, selector))
	b.until("fetched")
	return b.value("fetched")
}

// browse returns a phone's browser that is signed in to a server as ann, an admin.
func (f *front) browse() browser {
	f.t.Helper()
	b := newBrowser(f.t)
	b.phone()
	b.signIn(f.signInLink("--name", "ann"))
	return b
}

func (b browser) signIn(link string) {
	b.t.Helper()
	b.open(link)
	b.tap("button.primary")
	b.until("document.querySelector('#who')")
}

func (b browser) phone() {
	b.do(chromedp.EmulateViewport(390, 844, chromedp.EmulateMobile, chromedp.EmulateTouch))
}

// look checks that the page fits both widths, and that axe-core finds no fault in it, dark on a desktop and light on a phone.
// It saves screenshots if REMIT_TEST_SCREENSHOTS names a folder.
func (b browser) look(name string) {
	b.t.Helper()
	defer b.phone()
	for _, width := range []int64{1100, 390} {
		b.do(chromedp.EmulateViewport(width, 640))
		if !b.holds("document.styleSheets[0].cssRules.length && document.documentElement.scrollWidth <= innerWidth") {
			b.t.Errorf("%s has no style, or is wider than %d pixels", name, width)
		}
		for _, scheme := range []string{"dark", "light"} {
			b.do(send(emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}))
			if (scheme == "dark") == (width == 1100) {
				b.audit(name + ", " + scheme)
			}
			if dir := os.Getenv("REMIT_TEST_SCREENSHOTS"); dir != "" {
				image, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
				must(b.t, err)
				must(b.t, os.WriteFile(filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", name, width, scheme)), image, 0o644))
			}
		}
	}
}

// audit runs all of axe-core's default rules on the page.
func (b browser) audit(name string) {
	b.t.Helper()
	if !b.holds("window.axe") {
		_, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool](b.axe+";true"))
		must(b.t, err)
	}
	b.holds(`window.faults = null, axe.run({resultTypes: ["violations"], preload: false}).then(
		result => faults = result.violations.flatMap(v => v.nodes.slice(0, 3).map(node => v.id + ": " + node.html.slice(0, 200) + " " + node.failureSummary)),
		error => faults = [error])`)
	b.until("faults")
	if faults := b.value("faults.join('\\n')"); faults != "" {
		b.t.Errorf("axe-core finds in %s:\n%s", name, faults)
	}
}
