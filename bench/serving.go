package main

import (
	"database/sql"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"tarn/warehouse/duckdb"
)

var servedProject = map[string]string{
	"tarn.yml":          "name: served\nlimits: {requests_per_second: 1000000}",
	"sources/lines.yml": "path: landing/*.parquet\nmode: upsert\nkey: line_id",
	"models/gold/fact.sql": "/* tarn\nkey: line_id\n*/\n" +
		"select line_id, order_id, day, customer_id, product_id, channel, quantity, amount from silver_lines",
	"models/gold/product.sql": selectProducts,
	"metrics/sales.yml": `
table: fact
time: day
joins: [{table: product, key: product_id}]
dimensions: {channel: channel, category: product.category}
metrics: {revenue: sum(amount), orders: count(distinct order_id)}`,
	"landing/.keep": "",
}

const selectProducts = "select range::int as product_id, 'category ' || range % 20 as category from range(5000)"

// Lines come in order of time, over three years.
const landLines = `copy (
	select i as line_id, i // 3 as order_id, date '2023-01-01' + (i * 1095 // {rows})::int as day,
		(hash(i // 3) % 200000)::int as customer_id, (hash(i, 1) % 5000)::int as product_id,
		['web', 'mobile', 'store', 'partner'][(hash(i // 3, 2) % 4)::int + 1] as channel,
		(hash(i, 3) % 5 + 1)::int as quantity, ((hash(i, {delivery}) % 20000) / 100)::decimal(18, 2) as amount
	from ({ids}) ids(i)) to {file}`

// Each call of a query has another {n}, so that no cache of results could answer it.
var servedQueries = [][2]string{
	{"one row by key", "select line_id, channel, quantity from fact where line_id = 1000 * {n}"},
	{"a week by channel", `select channel, sum(amount)::varchar from fact
		where day between date '2024-01-01' + {n} and date '2024-01-07' + {n} group by all order by all`},
	{"all months by category", `select date_trunc('month', day)::varchar, category, sum(amount)::varchar
		from fact join product using (product_id) where product_id <> {n} group by all order by all`},
	{"the top customers", `select customer_id, count(distinct order_id) as orders from fact where customer_id <> {n}
		group by all order by orders desc, customer_id limit 100`},
}

// A serving is a served project, and a bare DuckDB file with the same tables.
type serving struct {
	*bench
	*server
	project    string
	rows       int
	deliveries int
	database   *sql.DB
}

func benchServing(b *bench) (err error) {
	s := &serving{bench: b, project: filepath.Join(b.dir, "project"), rows: b.size(600_000, 6_000_000)}
	if err := writeFiles(s.project, servedProject); err != nil {
		return err
	}
	if err := s.publish(fmt.Sprintf("from range(%d)", s.rows)); err != nil {
		return err
	}
	if s.server, err = b.serve(s.project); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.stop()) }()
	for _, compare := range []func() error{
		func() error { return s.compareQueries("") }, s.compareRates, s.compareDownloads, s.compareWithOverlay, s.compareReleases,
	} {
		if err := compare(); err != nil {
			return err
		}
	}
	return nil
}

func (s *serving) newestFile() string {
	return filepath.Join(s.project, "landing", fmt.Sprintf("%04d.parquet", s.deliveries))
}

// publish lands the lines that a query names, and runs the pipeline.
func (s *serving) publish(ids string) error {
	s.deliveries++
	_, err := output(script("", duckdb.SQL(landLines, duckdb.Fragments{
		"ids": ids, "rows": strconv.Itoa(s.rows), "delivery": strconv.Itoa(s.deliveries + 3),
		"file": duckdb.Literal(s.newestFile()),
	}))())
	if err == nil {
		_, err = output(s.tarn(s.project, "run")())
	}
	return err
}

// meanOf times some calls of work, which gets a new number each time.
func meanOf(calls int, work func(n int) error) func() (cost, error) {
	n := 0
	return func() (cost, error) {
		start := time.Now()
		for range calls {
			n++
			if err := work(n); err != nil {
				return cost{}, err
			}
		}
		return cost{Wall: time.Since(start) / time.Duration(calls)}, nil
	}
}

func (s *serving) queryBare(query string) (all [][]any, err error) {
	rows, err := s.database.Query(query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	for err == nil && rows.Next() {
		row, targets := make([]any, len(columns)), make([]any, len(columns))
		for i := range row {
			targets[i] = &row[i]
		}
		all, err = append(all, row), rows.Scan(targets...)
	}
	return all, errors.Join(err, rows.Err())
}

// The bare file is made from scratch, so it has no deleted rows.
const loadBare = `
	create table product as {products};
	create table fact as select * exclude (filename) from read_parquet({files}, filename = true)
	qualify row_number() over (partition by line_id order by filename desc) = 1 order by line_id`

func (s *serving) openBare() (err error) {
	file := filepath.Join(s.dir, fmt.Sprintf("bare%d.duckdb", s.deliveries))
	fragments := duckdb.Fragments{"products": selectProducts, "files": duckdb.Literal(filepath.Join(s.project, "landing", "*.parquet"))}
	if _, err := output(script(file, duckdb.SQL(loadBare, fragments))()); err != nil {
		return err
	}
	s.database, err = sql.Open("duckdb", file+"?access_mode=read_only")
	return err
}

// compareWithOverlay changes rows all over the table, so that few of DuckDB's vectors are left whole.
func (s *serving) compareWithOverlay() error {
	if err := s.publish(fmt.Sprintf("from range(0, %d, %d)", s.rows, s.rows/5000)); err != nil {
		return err
	}
	if err := s.awaitRelease("fact", s.deliveries); err != nil {
		return err
	}
	return s.compareQueries(", after 5,000 scattered changes")
}

func (s *serving) compareQueries(when string) error {
	if err := s.openBare(); err != nil {
		return err
	}
	defer s.database.Close()
	for _, query := range servedQueries {
		text := func(n int) string {
			return duckdb.SQL(duckdb.Template(query[1]), duckdb.Fragments{"n": strconv.Itoa(n)})
		}
		want, err := s.queryBare(text(0))
		if err != nil {
			return err
		}
		if got, err := s.sql(text(0)); err != nil || fmt.Sprint(got.Rows) != fmt.Sprint(want) {
			return errors.Join(err, fmt.Errorf("%s: DuckDB has %v, and Tarn %v", query[0], want, got.Rows))
		}
		err = s.compare(fmt.Sprintf("%s, of %d rows%s", query[0], s.rows, when), candidate{
			name: "a bare DuckDB file, in process",
			run:  meanOf(10, func(n int) error { _, err := s.queryBare(text(n)); return err }),
		}, candidate{
			name: "POST /api/sql",
			run:  meanOf(10, func(n int) error { _, err := s.sql(text(n)); return err }),
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *serving) compareRates() error {
	const clients, each = 8, 1000
	flood := func(path string, body []byte) candidate {
		return candidate{name: path, run: meanOf(1, func(int) error {
			var group errgroup.Group
			for range clients {
				group.Go(func() error {
					_, err := meanOf(each, func(int) error { return s.request(path, body, io.Discard) })()
					return err
				})
			}
			return group.Wait()
		})}
	}
	const path = "/api/metrics/query"
	body := []byte(`{"metric": "revenue", "grain": "quarter", "dimensions": ["channel"], "from": "2024-01-01"}`)
	if err := s.request(path, body, io.Discard); err != nil {
		return err
	}
	operation := fmt.Sprintf("%d requests from %d clients, the metric cached", clients*each, clients)
	return s.compare(operation, flood("/healthz", nil), flood(path, body))
}

func (s *serving) compareDownloads() error {
	// DuckDB keeps the blocks that it has read, which would otherwise count as the first download's memory.
	if _, err := s.sql("select max(columns(*)) from (select hash(columns(*)) from fact)"); err != nil {
		return err
	}
	for _, format := range []string{"csv", "parquet", "xlsx"} {
		var candidates []candidate
		for _, rows := range []int{s.rows / 60, s.rows / 6, s.rows} {
			body := fmt.Appendf(nil, `{"sql": "from fact where line_id < %d", "format": %q}`, rows, format)
			if format != "xlsx" || rows < 1<<20 {
				download := func() error { return s.request("/api/sql", body, io.Discard) }
				name := fmt.Sprint(rows, " rows")
				candidates = append(candidates, candidate{name: name, run: s.watchingMemory(download)})
			}
		}
		if err := s.compare("a download as "+format+"; peak is the server's growth", candidates...); err != nil {
			return err
		}
	}
	return nil
}

func (s *serving) compareReleases() error {
	await := meanOf(1, func(int) error { return s.awaitRelease("fact", s.deliveries) })
	changing := func(name, updated string) candidate {
		return candidate{name: name, run: await, prepare: func() error {
			first := s.rows + 1000*s.deliveries
			return s.publish(fmt.Sprintf("from range(%d, %d) union all %s", first, first+1000, updated))
		}}
	}
	return s.compare(fmt.Sprintf("from the end of a run to its first answer, %d rows", s.rows),
		changing("2000 recent rows", fmt.Sprintf("from range(%d, %d)", s.rows-1000, s.rows)),
		changing("2000 rows, half scattered", fmt.Sprintf("from range(0, %d, %d)", s.rows, s.rows/1000)))
}
