package bronze_test

import (
	"strings"
	"testing"

	"tarn/pipeline/bronze"
)

func TestNamesThatArePlainlyInOrder(t *testing.T) {
	for _, list := range []string{
		"9.csv|10.csv|11.csv.gz", "orders_9.csv|orders_10.jsonl", "001_start.csv|002_mend.csv", "v1.9.csv|v1.10.csv|v2.0.csv",
		"sales.csv|sales (1).csv|sales (2).csv|sales (10).csv", "orders_1.csv|orders_1 (1).csv|orders_2.csv",
		"processed/orders_1.csv|orders_2.csv", "1/b.csv|2/a.csv", "batch.1.csv|batch.2.csv",
		"part-00000-c3f1a9.parquet|part-00001-0b7e22.parquet", "1773480600.json|1773484200.json",
		"us_2025-12-31.csv|eu_2026-01-01.csv", "full_20251231.csv|delta_20260101.csv", "b20251231.csv|a20260101.csv",
		"store_2_2026-01-01.csv|store_1_2026-01-02.csv", "2025/12/31/z.csv|2026/01/01/a.csv",
		"x_2026-01-01T09-30-00Z.csv|x_2026-01-01T10-15-00Z.csv", "x_20260101T0930Z.csv|x_20260101T1015Z.csv",
		"x_20260101093000.csv|x_20260101101500.csv|x_20260102000000.csv",
		"31-12-2025.csv|05-01-2026.csv|01-02-2026.csv", "12-31-2025.csv|01-05-2026.csv|02-01-2026.csv",
		"31122025.csv|01012026.csv", "01.02.2026.csv|01.03.2026.csv", "30-01-2026_11-10.csv|31-01-2026_09-10.csv",
		"Dec 2025.csv|Jan 2026.csv|Feb 2026.csv", "2025-December.csv|2026-April.csv", "12-2025.csv|01-2026.csv",
		"31 Jan 2026.xlsx|1 Feb 2026.xlsx", "Jan 31, 2026.csv|Feb 1, 2026.csv", "31Jan2026.csv|01Feb2026.csv",
		"Q4 2025.csv|Q1 2026.csv", "2025-W52.csv|2026-W01.csv", "batch_1999.csv|batch_2000.csv|batch_2100.csv",
		"export.zip/o.csv|export (1).zip/o.csv|export (2).zip/a.csv|export (10).zip/o.csv", "export/o.csv|export (1)/o.csv",
		"orders_1.zip/o.csv|orders_1 (1).zip/o.csv|orders_2.zip/o.csv", "events.log.20260101|events.log.20260102",
		"year=2025/month=12/day=31/x.csv|year=2026/month=1/day=1/x.csv|year=2026/month=1/day=2/x.csv",
	} {
		all := strings.Split(list, "|")
		names := bronze.ReadNames(all...)
		for i, later := range all {
			for _, earlier := range all[:i] {
				if names.Relate(later, earlier) != bronze.Later || names.Relate(earlier, later) != bronze.Earlier ||
					names.Compare(earlier, later) >= 0 {
					t.Errorf("%s does not come after %s", later, earlier)
				}
			}
		}
	}
}

func TestNamesThatSettleNothing(t *testing.T) {
	for _, list := range []string{
		"orders_eu.csv|orders_us.csv", "orders_Jan.csv|orders_Feb.csv", "31 Jan.csv|1 Feb.csv", "log.csv|log-1.csv",
		"01-02-2026.csv|02-01-2026.csv", "31-01-26.csv|01-02-26.csv", "1.csv|done/1.csv", "orders.csv|orders_final.csv",
		"orders_1.csv|orders_1 - Copy.csv|Copy of orders_1.csv", "log.1.csv|log.2.csv|log.csv",
		"app.log.1|app.log.2.gz|app.log.3.gz", "events.jsonl.1|events.jsonl.2", "export.zip/o.csv|export_7.zip/o.csv",
		"3f2a9c.csv|9b1c04.csv", "a3f2.csv|a7c1.csv",
		"0b9c1f6e-4d2a-4e1b-9a77-5c3d2e1f0a9b.csv|7e41a0c2-91bd-4c55-8f10-2b6a7d9e3c44.csv",
		"part-00000-c3f1a9.parquet|part-00000-0b7e22.parquet", "eu_2026-01-01.csv|us_2026-01-01.csv",
	} {
		all := strings.Split(list, "|")
		names := bronze.ReadNames(all...)
		for _, a := range all {
			for _, b := range all {
				if relation := names.Relate(a, b); relation == bronze.Later || relation == bronze.Earlier {
					t.Errorf("%s and %s are taken to be in order", a, b)
				}
			}
		}
	}
}
