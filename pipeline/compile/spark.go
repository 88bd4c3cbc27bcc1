package compile

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"tarn/format"
	"tarn/pipeline/incremental"
	"tarn/pipeline/project"
	"tarn/warehouse/duckdb"
	"tarn/warehouse/engine"
	"tarn/warehouse/spark"
	"tarn/warehouse/sparkurl"
)

// spark is the project's cluster, with its clock stopped at now.
func (m *Manifest) spark(now time.Time) (*spark.Engine, error) {
	if err := m.Project.File.Unset(project.ForSpark).Err(); err != nil {
		return nil, err
	}
	address, err := sparkurl.Parse(m.Project.Spark)
	if err != nil {
		return nil, fmt.Errorf("spark in tarn.yml: %w", err)
	}
	key := os.Getenv(engine.MaskKeyVariable)
	return &spark.Engine{Address: address, TimeZone: m.Project.Timezone, Now: now, MaskKey: key}, nil
}

func (p *Parsed) parseOnSpark(t *Table) (mistakes project.Diagnostics) {
	file := t.Model.File
	query, err := spark.Parse(file.Text)
	if err != nil {
		return project.Diagnostics{file.Whole().SQLError(file.Text, err)}
	}
	for _, table := range query.Tables() {
		mistakes = append(mistakes, p.addInput(t, table.Name, file.Whole().Narrow(table.Span.Offset, table.Span.Length))...)
	}
	if reported := t.Model.Engine == project.Spark && p.Project.Spark == ""; len(mistakes) == 0 && !reported {
		t.sparkQuery = query
		t.Reads = Reads{Clock: query.ReadsClock(), TimeOfDay: query.ReadsClock(), Random: query.IsRandom(), MaskKey: query.Masks()}
	}
	return mistakes
}

// compileOnSpark is compileModel for a model in Spark's dialect.
func (c *compilation) compileOnSpark(
	ctx context.Context, s *engine.Session, t *Table, inputs map[string]format.Schema,
) (err error) {
	if failure := c.noSpark.Load(); failure != nil {
		return *failure
	}
	t.sparkInputs = inputs
	if t.Schema, err = c.describeOnSpark(ctx, t); err != nil {
		if errors.Is(err, spark.ErrUnavailable) {
			c.noSpark.Store(&err)
		}
		return err
	}
	t.sparkTrace, t.unresolved = t.sparkQuery.Resolve(ctx, s, t.sparkInputs, t.Schema.Names())
	c.chooseKey(t)
	return checkHeader(t).Err()
}

// describeOnSpark returns a model's columns. Spark is asked only if the model, or the columns of its inputs, have
// changed since the table was built, so checking and serving a project seldom need the cluster.
func (c *compilation) describeOnSpark(ctx context.Context, t *Table) (format.Schema, error) {
	stored, err := c.compiler.Lake.Table(t.Layer, t.Name).Latest(ctx)
	if err != nil {
		return nil, err
	} else if incremental.DefinedBy(stored, c.sparkDefinition(t, stored.Schema())) {
		return stored.Schema(), nil
	}
	cluster, err := c.spark(c.compiler.Lake.Now())
	if err != nil {
		return nil, err
	}
	file := t.Model.File
	columns, err := cluster.Describe(ctx, t.sparkQuery, t.sparkInputs)
	if _, inQuery := errors.AsType[*duckdb.Error](err); inQuery {
		return nil, project.Diagnostics{file.Whole().SQLError(file.Text, err)}
	} else if err != nil {
		return nil, fmt.Errorf("check %s: %w", file.Path, err)
	}
	return storedSchema(file, columns)
}

// sparkDefinition is definition for a model in Spark's dialect. It has the table's own columns too, which a rollback may change.
func (m *Manifest) sparkDefinition(t *Table, columns format.Schema) incremental.Definition {
	inputs := duckdb.Join(t.Inputs, ";", func(name string) string { return engine.NoRows(t.sparkInputs[name]) })
	definition := incremental.Definition{
		incremental.PartEngine: project.Spark, incremental.PartQuery: t.sparkQuery.Fingerprint(), incremental.PartTimeZone: m.Project.Timezone,
		incremental.PartInputSchemas: inputs, incremental.PartSchema: engine.NoRows(columns),
	}
	if t.Reads.MaskKey {
		definition[incremental.PartMaskKey] = engine.MaskKeyID()
	}
	return definition
}
