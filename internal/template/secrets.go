package template

import "regexp"

var secretRef = regexp.MustCompile(`\$\{\{ secrets\.(\w+) \}\}`)

// SecretsIn returns the names of the secrets that recorded parameters refer to.
func SecretsIn(params []byte) (names []string) {
	for _, match := range secretRef.FindAllSubmatch(params, -1) {
		names = append(names, string(match[1]))
	}
	return names
}
