package web

import (
	"slices"
	"time"

	"tarn/pipeline/ops"
	"tarn/pipeline/quality"
	"tarn/warehouse/lake"
	"tarn/warehouse/serve"
	"tarn/web/auth"
)

// A censor takes out of the pipeline's reports what its role may not see: whatever can quote a value that is not in
// published gold. It changes none of its arguments, which others may share.
type censor struct {
	seesAll bool
	access  *serve.Access
}

func (s *Server) censor(c *call) censor {
	if c.caller.Role == auth.Operator {
		return censor{seesAll: true}
	}
	return censor{access: s.access(c)}
}

func (cs censor) run(run ops.Run) ops.Run {
	if cs.seesAll {
		return run
	}
	run.Error, run.Notes, run.Diff = "", nil, nil
	run.Tasks, run.Checks = slices.Clone(run.Tasks), slices.Clone(run.Checks)
	for i := range run.Tasks {
		run.Tasks[i].Error = ""
	}
	for i, check := range run.Checks {
		run.Checks[i] = cs.check(check)
	}
	return run
}

// check keeps the granted columns of a sample of a granted table's rows. Checks that are queries may read any table.
func (cs censor) check(check quality.Result) quality.Result {
	if cs.seesAll {
		return check
	}
	sample := check.Sample
	check.Sample, check.Detail, check.Error = nil, "", ""
	grant, granted := cs.access.Tables[check.Table]
	if sample == nil || !granted || grant.Layer == lake.Ops || check.Kind == "sql" || check.Kind == "reconcile" {
		return check
	}
	check.Sample = &quality.Sample{Rows: make([][]*string, len(sample.Rows))}
	for i, column := range sample.Columns {
		if grant.Shows(column) {
			check.Sample.Columns = append(check.Sample.Columns, column)
			for k, row := range sample.Rows {
				check.Sample.Rows[k] = append(check.Sample.Rows[k], row[i])
			}
		}
	}
	return check
}

func (cs censor) overview(o ops.Overview) ops.Overview {
	if cs.seesAll {
		return o
	}
	if o.LastRun != nil {
		o.LastRun = new(cs.run(*o.LastRun))
	}
	o.Tables = slices.Clone(o.Tables)
	for i, table := range o.Tables {
		if _, granted := cs.access.Tables[table.Table]; !granted && table.Layer != lake.Gold {
			o.Tables[i].Newest = time.Time{}
		}
	}
	return o
}
