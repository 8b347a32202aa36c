package server

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"log/slog"
	"math/big"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/remit-run/remit/config"
)

func TestCertificateFollowsItsFiles(t *testing.T) {
	file := filepath.Join(t.TempDir(), "both.pem")
	c := &certificate{files: config.TLS{Cert: file, Key: file}, log: slog.New(slog.DiscardHandler)}
	for i, step := range []struct {
		whole bool
		want  int64
	}{{true, 1}, {false, 1}, {true, 3}} {
		public, private, err1 := ed25519.GenerateKey(nil)
		template := &x509.Certificate{SerialNumber: big.NewInt(int64(i + 1))}
		cert, err2 := x509.CreateCertificate(rand.Reader, template, template, public, private)
		key, err3 := x509.MarshalPKCS8PrivateKey(private)
		text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})
		if step.whole {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
		}
		if err := errors.Join(err1, err2, err3, os.WriteFile(file, text, 0o600), os.Chtimes(file, time.Time{}, time.Unix(int64(i+1), 0))); err != nil {
			t.Fatal(err)
		}
		if pair, err := c.get(nil); err != nil || pair.Leaf.SerialNumber.Int64() != step.want {
			t.Fatalf("step %d: got %v, want the certificate %d", i, err, step.want)
		}
	}
}
