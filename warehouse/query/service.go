// Package query owns answering a caller, whichever door the request came through.
//
// A door finds out who is calling, and does its work inside Service.Do. Do admits the caller, hands out the only means
// of reading rows, a Call, removes from any error what the caller may not see, and writes the audit table.
//
// The package knows nothing of a project's files. A higher layer describes them in a Project.
package query

import (
	"context"
	"time"

	"tarn/format/storage/bucket"
	"tarn/warehouse/audit"
	"tarn/warehouse/engine"
	"tarn/warehouse/serve"
)

// Options configure a Service.
type Options struct {
	serve.Options
	// OpenEngine opens the DuckDB that writes the audit table.
	OpenEngine  func(context.Context) (*engine.Engine, error)
	MaxRows     int64 // of a result that is not a download
	RequestRate int   // requests a second, for each token
	// Project returns the project as it is now. It is called once for each request.
	Project func() *Project
	// Translate returns what a caller may be told of one of the higher layer's errors, or nil if nothing.
	Translate func(error) *Error
}

// A Service is safe for concurrent use.
type Service struct {
	options    Options
	background context.Context // of work that several requests wait for
	stop       context.CancelFunc

	sandboxes *serve.Server
	admission *admission
	audit     *audit.Log
	layers    *layerCache
	results   *resultCache
	lakeReads *serve.Turns
}

// Start begins to load the newest release. The caller closes the service.
func Start(options Options) *Service {
	s := &Service{
		options:   options,
		sandboxes: serve.Start(options.Options),
		admission: newAdmission(options.RequestRate),
		layers:    newLayerCache(),
		results:   newResultCache(),
		lakeReads: serve.NewTurns(1, options.Limits.Queue, options.Limits.Timeout),
	}
	s.background, s.stop = context.WithCancel(bucket.WithOutageLimit(context.Background(), serve.BucketOutageLimit))
	s.audit = audit.Start(s.background, options.Lake, options.OpenEngine, options.Log)
	return s
}

// Close writes the rest of the audit table, and ends the sandboxes. No call may be under way or follow.
func (s *Service) Close() {
	s.stop()
	s.audit.Close()
	s.sandboxes.Close()
}

// An Action is a kind of request.
type Action struct {
	Name    string // in the audit table and the log
	Role    Role   // the least that a caller needs; empty if anyone may ask
	Audited bool   // an action that needs an operator is audited in any case
}

// Do runs work if the caller may take the action. It returns nil, or all that the caller may know of the failure.
func (s *Service) Do(ctx context.Context, caller Caller, action Action, work func(context.Context, *Call) error) *Error {
	began := time.Now()
	ctx = bucket.WithOutageLimit(ctx, serve.BucketOutageLimit)
	c := &Call{Caller: caller, service: s, project: s.options.Project()}
	err := s.admission.admit(caller, action.Role, c.project.RevokedTokens)
	if err == nil {
		err = work(ctx, c)
	}
	var failure *Error
	if err != nil {
		failure = c.redactError(ctx, action, err)
		c.Audit.Status, c.Audit.Problem = int64(failure.Status), failure.Code
	}
	// Recording what is over the rate would let one client fill the disk.
	if (action.Audited || action.Role == Operator) && c.Audit.Problem != RateLimited.Code {
		s.record(c, action, time.Since(began))
	}
	return failure
}

func (s *Service) record(c *Call, action Action, took time.Duration) {
	e := c.Audit
	e.Time, e.Action = s.options.Lake.Now().Add(-took), action.Name
	e.Subject, e.Role, e.TokenID, e.Client = c.Caller.Name, string(c.Caller.Role), c.Caller.TokenID, c.Caller.Address
	e.DurationMs = float64(took.Microseconds()) / 1000
	s.audit.Add(e, action.Role == Operator && c.Caller.Role == Operator)
}

// Serving returns the release that queries get, or 0 if none can be loaded.
func (s *Service) Serving(ctx context.Context) int64 {
	view, err := s.sandboxes.View(ctx, 0, nil)
	if err != nil {
		return 0
	}
	return view.Release.Number
}

// Await returns once a release that has been published is being served, or has failed to load.
func (s *Service) Await(ctx context.Context, release int64) { s.sandboxes.Await(ctx, release) }

// Stats are a Service's figures at one moment.
type Stats struct {
	serve.Stats
	CacheHits, CacheMisses int64
	AuditFailing           bool // the last write of the audit table failed
}

// Stats returns the present figures.
func (s *Service) Stats() Stats {
	return Stats{
		Stats: s.sandboxes.Stats(), CacheHits: s.results.hits.Load(), CacheMisses: s.results.misses.Load(),
		AuditFailing: s.audit.Failing(),
	}
}
