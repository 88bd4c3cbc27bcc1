package project

import (
	"net/url"
	"time"
)

// Operations are the settings in tarn.yml for a project that is left running.
type Operations struct {
	Schedule  Schedule  `yaml:"schedule" for:"scheduling"` // when to run, under serve or --watch: five cron fields, or @daily
	Retries   Retries   `yaml:"retries"`                   // how a task meets a passing fault
	Notify    []Webhook `yaml:"notify" for:"notifying"`    // webhooks to tell when runs go wrong, and when they recover
	Retention Retention `yaml:"retention"`                 // what vacuum leaves readable
}

// Retries says how a task meets a passing fault.
type Retries struct {
	Count   int      `yaml:"count,shorthand"` // attempts after the first; 2 by default
	Backoff Duration `yaml:"backoff"`         // the first wait, 1s by default; each one is twice the last
}

// A Webhook is told when runs start to go wrong, and when they recover.
type Webhook struct {
	URL     string            `yaml:"url,shorthand"`                                      // where to POST; keep a secret one in ${VAR}
	Webhook string            `yaml:"webhook"`                                            // another word for url
	On      []string          `yaml:"on" oneof:"blocked failed recovered warned cleared"` // the events to send; all by default
	Headers map[string]string `yaml:"headers"`                                            // sent with each notice
}

// Retention says what vacuum leaves readable.
type Retention struct {
	// So many of the newest releases, whatever their age; 10 by default.
	Releases int `yaml:"releases"`
	// Every release and table version, for so long after it was replaced; 7d by default.
	Period Duration `yaml:"period"`
	// How long the records of runs, their tasks and checks, and API requests are kept; 400d by default.
	Records Duration `yaml:"records"`
	// Whether a run vacuums the lake once a day; true by default.
	Vacuum bool `yaml:"vacuum"`
}

const maxRetries = 20

// DefaultRetention is that of a project that says nothing of it.
var DefaultRetention = Retention{
	Releases: 10, Period: Duration(7 * 24 * time.Hour), Records: Duration(400 * 24 * time.Hour), Vacuum: true,
}

func defaultOperations() Operations {
	return Operations{Retries: Retries{Count: 2, Backoff: Duration(time.Second)}, Retention: DefaultRetention}
}

func (l *loader) finishOperations(file *File, o *Operations) {
	if o.Retries.Count < 0 || o.Retries.Count > maxRetries {
		l.report(file.At("retries", "count").Errorf("expected between 0 and %d retries", maxRetries))
	}
	if o.Retention.Releases < 1 {
		l.report(file.At("retention", "releases").Errorf("at least the newest release is retained"))
	}
	if time.Duration(o.Retention.Records) < 24*time.Hour {
		l.report(file.At("retention", "records").Errorf("records are kept for at least a day"))
	}
	for i := range o.Notify {
		hook, key := &o.Notify[i], "url"
		if hook.Webhook != "" {
			hook.URL, key = hook.Webhook, "webhook"
		}
		address, err := url.Parse(hook.URL)
		if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
			l.report(file.At("notify", i, key).Errorf("expected an http or https URL").
				WithHint("keep one that holds a secret in the environment, as in `notify: ${WEBHOOK_URL}`"))
		}
	}
}
