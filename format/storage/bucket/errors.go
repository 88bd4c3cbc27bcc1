package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
)

// A failure stands in for an SDK's error, which runs to many lines and may quote a signed URL or a key's id.
type failure struct {
	text    string
	kind    error // fs.ErrNotExist or the like, or nil
	passing bool
}

func (f *failure) Error() string { return f.text }
func (f *failure) Unwrap() error { return f.kind }

// Passing reports whether trying again later may help.
func (f *failure) Passing() bool { return f.passing }

func isMissing(err error) bool { return errors.Is(err, fs.ErrNotExist) }

// A reply is a service's refusal.
type reply struct {
	status       int
	code, region string
}

// errUnconditional is the kind of failure of a store that says that it has no conditional writes.
var errUnconditional = errors.New("conditional writes are not implemented")

// errUploadGone is that of an upload in parts which the store no longer knows, as when it has completed it and the
// answer was lost.
var errUploadGone = errors.New("the upload is gone")

func (c *client) explain(ctx context.Context, s *service, verb, key string, err error) error {
	if err == nil {
		return nil
	} else if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if local, ok := errors.AsType[*fs.PathError](err); ok { // the cache's disk
		return local
	}
	fail := func(kind error, format string, args ...any) *failure {
		return &failure{text: fmt.Sprintf("cannot %s %s: ", verb, c.url(key)) + fmt.Sprintf(format, args...), kind: kind}
	}
	answer, answered := s.reply(err)
	if !answered {
		if cause := networkCause(err); cause != nil {
			return c.unanswered(s, verb, key, withoutSecrets(cause.Error()))
		}
		return fail(nil, "%s", withoutSecrets(err.Error()))
	}
	code := cmp.Or(answer.code, http.StatusText(answer.status))
	switch status := answer.status; {
	case code == "NoSuchBucket" || code == "ContainerNotFound":
		return &failure{text: fmt.Sprintf("there is no %s at %s: %s", c.bucket, s.host, s.noBucket)}
	case code == "NoSuchUpload":
		return fail(errUploadGone, "%s answered %s; try again", s.host, code)
	case status == http.StatusNotFound && verb != "list" && verb != "write":
		return fail(fs.ErrNotExist, "there is no such file")
	case status == http.StatusPreconditionFailed || code == "BlobAlreadyExists":
		return fail(fs.ErrExist, "the name is taken")
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fail(fs.ErrPermission, "%s refused (%s); %s", s.host, code, s.denied)
	case answer.region != "" && (status == http.StatusMovedPermanently || code == "AuthorizationHeaderMalformed"):
		return fail(nil, "the bucket is in another region; set AWS_REGION=%s", answer.region)
	case status == http.StatusNotImplemented:
		return fail(errUnconditional, "%s answered %s", s.host, code)
	}
	f := fail(nil, "%s answered %d (%s)", s.host, answer.status, code)
	f.passing = answer.status >= http.StatusInternalServerError || answer.status == http.StatusTooManyRequests
	return f
}

func (c *client) unanswered(s *service, verb, key, how string) *failure {
	text := fmt.Sprintf("cannot %s %s: no answer from %s (%s); %s", verb, c.url(key), s.host, how, s.unreachable)
	return &failure{text: text, kind: ErrUnreachable, passing: true}
}

// networkCause returns what went wrong on the way to the service or back, without the request's URL, or else nil.
func networkCause(err error) error {
	if operation, ok := errors.AsType[*net.OpError](err); ok {
		return operation.Err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the connection was cut")
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return nil
}

var (
	queryPattern    = regexp.MustCompile(`(://[^\s"?]*)\?[^\s"]*`)
	secretVariables = []string{
		"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGE_KEY",
		"AZURE_STORAGE_SAS_TOKEN", "AZURE_CLIENT_SECRET",
	}
)

// withoutSecrets is for the errors that Tarn has no words of its own for.
func withoutSecrets(text string) string {
	for _, name := range secretVariables {
		if secret := os.Getenv(name); len(secret) > 4 {
			text = strings.ReplaceAll(text, secret, "${"+name+"}")
		}
	}
	return strings.Join(strings.Fields(queryPattern.ReplaceAllString(text, "$1")), " ")
}
