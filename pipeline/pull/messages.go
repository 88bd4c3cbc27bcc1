package pull

import (
	"os"
	"regexp"
	"slices"
	"strings"

	"tarn/pipeline/project"
)

// What a server or a program says of a failure goes into a message only through this file.

const withheld = "(its words are withheld, as they may quote a pii column)"

// isPersonal reports whether the source has personal values. Nothing tells them from the rest of a stranger's text.
func (p *puller) isPersonal() bool {
	return slices.ContainsFunc(p.Source.Columns, func(c project.Column) bool { return c.PII })
}

// credentialPart matches the password in a URL, or a setting in a connection string or a query.
var credentialPart = regexp.MustCompile(`://[^/:@\s]*:([^@\s]+)@|([\w-]+)=([^;&,\s]+)`)

// inheritedSecrets are the credentials in Tarn's environment, whether or not the project names them: its own keys, the
// bucket's, and whatever else a command inherits.
func inheritedSecrets() secrets {
	names := map[string]string{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		var texts []string
		if isCredentialName(name) && name != "PWD" && name != "OLDPWD" {
			texts = append(texts, value)
		}
		for _, part := range credentialPart.FindAllStringSubmatch(value, -1) {
			if part[1] != "" || isCredentialName(part[2]) {
				texts = append(texts, part[1]+part[3])
			}
		}
		for _, text := range texts {
			for _, spelling := range project.SecretSpellings(text) {
				names[spelling] = "${" + name + "}"
			}
		}
	}
	return newSecrets(names)
}

// redact makes text fit for a message.
func (p *puller) redact(text string) string {
	return string(inheritedSecrets().hide(p.secrets.hide([]byte(p.Project.Redact(text)))))
}

// quote puts text from outside on one line. It must be cut only afterwards, or half of a secret could stay.
func (p *puller) quote(text string) string {
	text = strings.Join(strings.Fields(p.redact(text)), " ")
	if text != "" && p.isPersonal() {
		return withheld
	}
	return text
}

// excerpt quotes the start of a server's reply.
func (p *puller) excerpt(text string) string {
	const length = 300
	if text = p.quote(text); len(text) > length {
		text = text[:length] + "…"
	}
	return strings.ToValidUTF8(text, "")
}

// lastWords quotes the end of a program's standard error, where it most likely said what went wrong.
func (p *puller) lastWords(complaints tail) string {
	const length = 400
	text := p.quote(string(complaints))
	if text == "" {
		return ""
	} else if len(text) > length {
		text = "…" + text[len(text)-length:]
	}
	return ": " + strings.ToValidUTF8(text, "")
}
