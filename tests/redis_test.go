package tests

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hibiken/asynq"

	"github.com/remit-run/remit/internal/testkit"
	"github.com/remit-run/remit/jobctx"
)

func TestForgedEnvelopesRunNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.withRedis()
	s.write("policy.yaml", openPolicy)
	s.apply("r", "workspace: ws\napproval: {rules: [{allow: shell(echo *)}]}\nsteps: [{shell: echo true >> log}]")
	id := s.trigger("r")

	options := asynq.RedisClientOpt{Addr: server.Addr}
	inspector, client := asynq.NewInspector(options), asynq.NewClient(options)
	t.Cleanup(func() { _, _ = inspector.Close(), client.Close() })
	queues, err := inspector.Queues()
	must(t, err)
	home := queues[0]
	tasks, err := inspector.ListPendingTasks(home)
	must(t, err)
	genuine := string(tasks[0].Payload)
	if !strings.Contains(genuine, `"pattern":"echo *"`) {
		t.Fatalf("the context does not travel in Redis: %s", genuine)
	}
	must(t, inspector.DeleteTask(home, tasks[0].ID))
	send := func(queue, payload string) {
		_, err := client.Enqueue(asynq.NewTask(tasks[0].Type, []byte(payload)), asynq.Queue(queue))
		must(t, err)
	}
	other := strings.Replace(home, "/default/", "/other/", 1)
	send(other, genuine)
	s.daemon("worker", "--policy", "policy.yaml", "--name", "other", "--queues", "other").awaitText("belongs in lane")
	s.wantFile("ws/log", "")

	_, err = inspector.DeleteAllPendingTasks(home) // the reconciler has put the true one back
	must(t, err)
	forged := strings.Replace(genuine, "echo true", "echo forged", 1)
	send(home, forged)
	send(home, strings.Replace(forged, id, strings.Repeat("0", len(id)), 1))
	send(home, "junk\n{}\n")
	p := s.daemon("worker", "--policy", "policy.yaml", "--name", "home")
	if job := s.awaitEnd(id, jobctx.Succeeded, ""); job.Worker != "home" {
		t.Errorf("it ran on %s", job.Worker)
	}
	p.says("is not the stored one", "is not in the database", "names no job")

	send(home, genuine+"\n"+genuine)
	s.awaitEnd(s.trigger("r"), jobctx.Succeeded, "") // it queues behind the replay
	s.wantFile("ws/log", "true\ntrue\n")
	if n := len(s.events(id, jobctx.JobStart)); n != 1 {
		t.Errorf("the job started %d times", n)
	}
}

func TestRedisWithUserPasswordAndTLS(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	web := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	web.Close()
	key, err := x509.MarshalPKCS8PrivateKey(web.TLS.Certificates[0].PrivateKey)
	must(t, err)
	s.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	s.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: web.Certificate().Raw})))
	addr, err := testkit.FreeAddr()
	must(t, err)
	_, port, _ := strings.Cut(addr, ":")
	testkit.Redis(t, "--tls-port", port, "--tls-cert-file", s.path("cert.pem"), "--tls-key-file", s.path("key.pem"), "--tls-auth-clients", "no",
		"--user", "default", "off", "--user", "remit", "on", ">p@ss/word", "~*", "&*", "+@all")
	s.write("r.yaml", "steps: [{tool: echo, with: {text: through}}]")
	trusting := s.with("SSL_CERT_FILE=" + s.path("cert.pem"))
	trusting.run(0, "run", "r.yaml", "--redis", "rediss://remit:p%40ss%2Fword@"+addr+"/2").says("| through")
	s.run(1, "run", "r.yaml", "--redis", "rediss://remit:p%40ss%2Fword@"+addr).says("certificate")
	if p := trusting.run(1, "run", "r.yaml", "--redis", "rediss://remit:wrong-one@"+addr).says("--redis"); strings.Contains(p.text(), "wrong-one") {
		t.Error("the password was printed")
	}
}

func TestWorkGoesOnAfterRedisRestarts(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := s.withRedis()
	s.apply("r", "steps: [{tool: time}]")
	s.serve()
	server.Stop()
	id := s.trigger("r")
	must(t, server.Start())
	s.awaitEnd(id, jobctx.Succeeded, "")
}
