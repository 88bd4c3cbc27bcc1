package compile

import (
	"time"

	"tarn/format"
	"tarn/pipeline/incremental"
	"tarn/pipeline/project"
	"tarn/pipeline/source/bronze"
	"tarn/pipeline/source/silver"
	"tarn/warehouse/engine"
	"tarn/warehouse/sqltree"
)

// ModelView is a model's stored table as a view of the given inputs, in a run whose clock stands at now.
func (m *Manifest) ModelView(
	t *Table, stored *format.Snapshot, inputs map[string]incremental.Input, now time.Time,
) (view incremental.MaterializedView, err error) {
	view = incremental.MaterializedView{Key: t.Key, Inputs: inputs, Target: stored}
	if t.Reads.TimeOfDay {
		view.Clock = &now
	} else if t.Reads.Clock {
		view.Clock, view.ReadsOnlyDate = new(m.noonOf(now)), true
	}
	if t.OnSpark {
		view.SQL, view.Definition = t.Model.File.Text, m.sparkDefinition(t, t.Schema)
		view.Engine, err = m.spark(now)
		return view, err
	}
	view.SQL, view.Query, view.Definition = sqltree.TrimEnd(t.Model.File.Text), t.query, m.definition(t)
	return view, nil
}

// noonOf returns the instant that stands for a time's day in the project's zone. A day may have no midnight, or two.
func (m *Manifest) noonOf(now time.Time) time.Time {
	year, month, day := now.In(m.Project.Location()).Date()
	return time.Date(year, month, day, 12, 0, 0, 0, m.Project.Location()).UTC()
}

// definition is all that a model's rows depend on but its inputs. Its parse tree has no comments, header or layout, so
// editing those rebuilds nothing.
func (m *Manifest) definition(t *Table) incremental.Definition {
	definition := incremental.Definition{incremental.PartQuery: sqltree.Fingerprint(t.tree), incremental.PartTimeZone: m.Project.Timezone}
	if t.Reads.MaskKey {
		definition[incremental.PartMaskKey] = engine.MaskKeyID()
	}
	return definition
}

// ModeView is a source's stored silver table as a view of its events. It is nil where the two are one table.
func (m *Manifest) ModeView(t *Table, stored, events *format.Snapshot, now time.Time) (*incremental.MaterializedView, error) {
	mode, err := silver.Query(t.Source, events)
	if mode == nil || err != nil {
		return nil, err
	}
	view := &incremental.MaterializedView{
		SQL: mode.SQL, FullSQL: mode.Rebuild, Key: mode.Key, Target: stored,
		Definition: incremental.Definition{incremental.PartModeQuery: mode.SQL},
		Inputs:     map[string]incremental.Input{t.Source.EventsTable(): {Snapshot: events}},
	}
	if !t.OnSpark {
		if mode.LeftOut != "" {
			view.LeftOut, view.Schema = mode.LeftOut, events.Schema()[:events.Schema().Index(bronze.RowColumn)+1]
		}
		return view, nil
	}
	view.Definition[incremental.PartEngine] = project.Spark
	if view.SQL, err = silver.SparkQuery(t.Source, events); err != nil {
		return nil, err
	}
	view.Engine, err = m.spark(now)
	return view, err
}
