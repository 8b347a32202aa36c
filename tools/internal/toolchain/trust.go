package toolchain

import (
	"cmp"
	"os"
	"slices"
	"strings"
)

// systemBundles are where distributions keep the certificates that they trust.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem",
	"/etc/ssl/cert.pem",
}

var (
	// bundleVariables each name a file of trusted certificates, for some family of programs.
	bundleVariables = []string{
		"SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO",
		"CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE", "NIX_SSL_CERT_FILE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
	}
	// overridingVariables take the place of those above, so they matter only where they are set.
	overridingVariables = []string{"PIP_CERT", "NPM_CONFIG_CAFILE"}
)

// A Bundle is trusted certificates, with the variables that are to name their file.
type Bundle struct {
	PEM       []byte
	Variables []string
}

// Bundles returns what commands trust, given the environment that Env returned. It must hold nothing that a job chose,
// since the files that it names are read here, outside the sandbox.
func Bundles(env []string) (bundles []Bundle) {
	paths, variables := map[string]string{}, slices.Clone(bundleVariables)
	for _, entry := range env {
		name, path, _ := strings.Cut(entry, "=")
		paths[name] = path
		if slices.Contains(overridingVariables, strings.ToUpper(name)) {
			variables = append(variables, name)
		}
	}
	system := paths["SSL_CERT_FILE"]
	for _, path := range systemBundles {
		if exists(path) {
			system = cmp.Or(system, path)
		}
	}
	var read []string
	for _, variable := range variables {
		path := cmp.Or(paths[variable], system)
		if !slices.Contains(read, path) {
			text, _ := os.ReadFile(path) // a command would find no certificates there either
			read, bundles = append(read, path), append(bundles, Bundle{PEM: append(text, '\n')})
		}
		bundle := &bundles[slices.Index(read, path)]
		bundle.Variables = append(bundle.Variables, variable)
	}
	return bundles
}
