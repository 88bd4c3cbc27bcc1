// Package notify tells webhooks when a project's runs start to go wrong, and when they recover.
package notify

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"tarn/pipeline/ops"
	"tarn/pipeline/project"
)

// patience bounds all attempts at one webhook. A notice that does not get through is sent again after the next run.
const patience = 10 * time.Second

// A Notice is the JSON that a webhook receives. It holds no value from the data.
type Notice struct {
	Text     string         `json:"text"`  // all of it in words, which is what Slack and its like show
	Event    string         `json:"event"` // blocked, failed or recovered
	Project  string         `json:"project"`
	RunID    string         `json:"runId"`
	Time     time.Time      `json:"time"`
	Release  int64          `json:"release"`
	HeldBack []ops.Obstacle `json:"heldBack"`
}

// Send tells each of a project's webhooks how things stand after a run, unless it knows: a gate that stays closed all
// night is one notice. obstacles is all that holds gold back. told records what each has been told, and is updated.
func Send(ctx context.Context, config project.Config, run ops.Run, obstacles []ops.Obstacle, told map[string]string) error {
	notice, situation := describe(config.Name, run, obstacles)
	before := maps.Clone(told)
	clear(told)
	var failures error
	for i, hook := range config.Notify {
		key := fingerprint(fmt.Sprint(hook.URL, hook.On))
		now := situation
		if wanted := len(hook.On) == 0 || slices.Contains(hook.On, notice.Event); wanted && before[key] != situation {
			if err := post(ctx, hook, notice); err != nil {
				now, failures = before[key], errors.Join(failures, fmt.Errorf("webhook %d of notify: %w", i+1, err))
			}
		}
		if now != "" {
			told[key] = now
		}
	}
	return failures
}

// describe also returns a digest of what is wrong, which is empty if nothing is.
func describe(name string, run ops.Run, obstacles []ops.Obstacle) (notice Notice, situation string) {
	notice = Notice{
		Event: "recovered", Project: name, RunID: run.ID, Time: run.EndedAt(), Release: run.Release,
		HeldBack: append([]ops.Obstacle{}, obstacles...),
	}
	var lines, names []string
	for _, o := range obstacles {
		if notice.Event != "failed" {
			notice.Event = map[bool]string{true: "failed", false: "blocked"}[o.Kind == "task" || o.Kind == "run"]
		}
		lines, names = append(lines, "• "+o.Name+": "+o.Message), append(names, o.Kind+" "+o.Name)
	}
	// Chat services read <…> as a link or a mention, and a file's name is anyone's to choose.
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	headline := fmt.Sprintf("Tarn, %s: %s. %s (run %s)", name, notice.Event, run.Summary, run.ID)
	notice.Text = escape(strings.Join(append([]string{headline}, lines...), "\n"))
	if len(obstacles) == 0 {
		return notice, ""
	}
	return notice, fingerprint(fmt.Sprint(slices.Sorted(slices.Values(names))))
}

func fingerprint(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:6])
}

func post(ctx context.Context, hook project.Webhook, notice Notice) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	body, err := json.Marshal(notice)
	if err != nil {
		return err
	}
	request, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, hook.URL, bytes.NewReader(body))
	if err != nil {
		return withoutURL(err)
	}
	request.Header.Set("Content-Type", "application/json")
	for name, value := range hook.Headers {
		request.Header.Set(name, value)
	}
	client := retryablehttp.NewClient()
	defer client.HTTPClient.CloseIdleConnections()
	client.Logger, client.ErrorHandler = nil, retryablehttp.PassthroughErrorHandler
	client.RetryMax, client.RetryWaitMin = 2, 200*time.Millisecond
	// A redirect would turn the POST into a GET, or carry the headers to another host.
	client.HTTPClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response, err := client.Do(request)
	if err != nil {
		return withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered with status %d", response.StatusCode)
	}
	return nil
}

// withoutURL strips the address from an error: a webhook's is its password.
func withoutURL(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}
