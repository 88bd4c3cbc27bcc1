package web

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"tarn/web/auth"
)

// telemetry is what /metrics tells Prometheus.
type telemetry struct {
	registry *prometheus.Registry
	requests *prometheus.HistogramVec
}

func newTelemetry(s *Server) *telemetry {
	t := &telemetry{registry: prometheus.NewRegistry(), requests: prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "tarn_http_request_duration_seconds", Help: "How long requests took, by operation and status.",
		Buckets: prometheus.ExponentialBuckets(0.001, 4, 9),
	}, []string{"operation", "status"})}
	t.registry.MustRegister(t.requests, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	gauge := func(name, help string, value func() int64) {
		options := prometheus.GaugeOpts{Name: name, Help: help}
		t.registry.MustRegister(prometheus.NewGaugeFunc(options, func() float64 { return float64(value()) }))
	}
	counter := func(name, help string, value func() int64) {
		options := prometheus.CounterOpts{Name: name, Help: help}
		t.registry.MustRegister(prometheus.NewCounterFunc(options, func() float64 { return float64(value()) }))
	}
	gauge("tarn_served_release", "The release that is being served.", func() int64 { return s.queries.Stats().Release })
	gauge("tarn_queries_running", "Queries that are running.", func() int64 { return int64(s.queries.Stats().Running) })
	gauge("tarn_queries_waiting", "Queries in the queue.", func() int64 { return int64(s.queries.Stats().Waiting) })
	gauge("tarn_sandboxes", "Shared query processes.", func() int64 { return int64(s.queries.Stats().Sandboxes) })
	counter("tarn_result_cache_hits_total", "Metric results that came from the cache.", s.results.hits.Load)
	counter("tarn_result_cache_misses_total", "Metric results that were computed.", s.results.misses.Load)
	return t
}

func (t *telemetry) observe(operation string, status int, took time.Duration) {
	t.requests.WithLabelValues(operation, strconv.Itoa(status)).Observe(took.Seconds())
}

// Health says that the server is up.
type Health struct {
	Status string `json:"status" enum:"ok"`
}

func (s *Server) addTelemetryRoutes() {
	handle(s, operation{id: "getHealth", route: "GET /healthz", summary: "Say that the server is up."},
		func(*call, nothing) (Health, error) { return Health{"ok"}, nil })
	exposition := promhttp.HandlerFor(s.telemetry.registry, promhttp.HandlerOpts{})
	handle(s, operation{
		id: "scrape", route: "GET /metrics", role: auth.Reader, media: []string{"text/plain"},
		summary: "Get the figures of the server and the pipeline, for Prometheus.",
	}, func(c *call, _ nothing) (encoded[nothing], error) {
		exposition.ServeHTTP(c.Response(), c.Request())
		return nil, nil
	})
}
