package main

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"
)

func init() {
	scriptCommands["webhook"], scriptCommands["notices"] = startWebhook, requireNotices
}

type webhook struct {
	mu     sync.Mutex
	down   bool
	bodies []string
}

var webhooks sync.Map // by script

func (w *webhook) ServeHTTP(reply http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.down {
		reply.WriteHeader(http.StatusForbidden)
		return
	}
	w.bodies = append(w.bodies, string(body))
}

// webhook starts one at $HOOK. Later, "webhook down" makes it refuse notices, until "webhook up".
func startWebhook(ts *testscript.TestScript, _ bool, args []string) {
	found, started := webhooks.LoadOrStore(ts, &webhook{})
	w := found.(*webhook)
	if !started {
		server := httptest.NewServer(w)
		ts.Defer(server.Close)
		ts.Setenv("HOOK", server.URL)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.down = slices.Contains(args, "down")
}

// notices [EVENT…] requires exactly these since it last asked. Their bodies are stdout.
func requireNotices(ts *testscript.TestScript, _ bool, args []string) {
	found, _ := webhooks.Load(ts)
	w := found.(*webhook)
	w.mu.Lock()
	defer w.mu.Unlock()
	var events []string
	for _, body := range w.bodies {
		var notice struct{ Event string }
		ts.Check(json.Unmarshal([]byte(body), &notice))
		events = append(events, notice.Event)
	}
	if !slices.Equal(events, args) {
		ts.Fatalf("got notices %q", w.bodies)
	}
	_, err := io.WriteString(ts.Stdout(), strings.Join(w.bodies, "\n"))
	ts.Check(err)
	w.bodies = nil
}
