package web

import (
	"net/http/httptest"
	"testing"
	"time"

	"github.com/labstack/echo/v4"
)

type deadlineRecorder struct {
	*httptest.ResponseRecorder
	deadlines []time.Time
}

func (r *deadlineRecorder) SetWriteDeadline(deadline time.Time) error {
	r.deadlines = append(r.deadlines, deadline)
	return nil
}

func TestNoDeadlineRunsWhileADownloadWaitsForItsQuery(t *testing.T) {
	client := &deadlineRecorder{ResponseRecorder: httptest.NewRecorder()}
	c := &call{Context: echo.New().NewContext(nil, client)}
	_, err := c.Write(make([]byte, 64<<10))
	if got := client.deadlines; err != nil || len(got) != 2 || got[0].IsZero() || !got[1].IsZero() {
		t.Errorf("got the deadlines %v, and %v", got, err)
	}
}
