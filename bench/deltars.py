# The delta-rs baseline of a pipeline: DuckDB computes in memory, and delta-rs writes and merges.
# Its arguments are the lake's folder and a plan: see baseline.go.
lake, steps = sys.argv[1], json.load(open(sys.argv[2]))
db = duckdb.connect(config={"temp_directory": lake + ".tmp"})
db.execute("set TimeZone = 'UTC'; set enable_progress_bar = false")


def write(table, source, mode):
    has_rows = db.execute(f"from {source} limit 1").to_arrow_table().num_rows > 0
    if has_rows or mode == "overwrite":
        rows = db.execute(f"from {source}").to_arrow_reader(122880)
        write_deltalake(f"{lake}/{table}", rows, mode=mode, engine="rust" if has_rows else "pyarrow")


def attach(table):
    files = DeltaTable(f"{lake}/{table}").file_uris()
    rowid = ", (file_index::bigint << 32) + file_row_number as _row" if table.startswith("raw_") else ""
    name = table.replace("raw_", "bronze_", 1)
    if files:
        db.execute(f"create or replace view {name} as select *{rowid} from read_parquet({files})")
    else:
        db.register(name + "_empty", DeltaTable(f"{lake}/{table}").to_pyarrow_table())
        db.execute(f"create or replace view {name} as from {name}_empty")


def merge(table, query, key):
    on = " and ".join(f"old.{column} = new.{column}" for column in key)
    source = db.execute(query).to_arrow_table()
    return DeltaTable(f"{lake}/{table}").merge(source, on, source_alias="new", target_alias="old")


replaced = [step["table"] for step in steps if step.get("action") == "replace"]
stored = os.listdir(lake) if os.path.exists(lake) else []
for table in stored:
    if table not in replaced:
        attach(table)

for step in steps:
    action, table, query = step.get("action"), step.get("table"), step.get("query")
    if action in (None, "replace"):
        db.execute(step["sql"])
        continue
    if action == "land" and not stored:
        db.execute(f"create table {table} as {query}")
        db.execute(f"create view {table.replace('raw_', 'bronze_', 1)} as select *, rowid as _row from {table}")
        replaced.append(table)
        continue
    if action == "merge":
        merge(table, query, step["key"]).when_matched_update_all(step["newer"]).when_not_matched_insert_all().execute()
    elif action == "splice":
        db.execute(f"create or replace temp table spliced as {query}")
        columns = {column: f"new.{column}" for column in db.table("spliced").columns}
        changes = f"""
            select *, false as gone from spliced union all by name
            select *, true as gone from {table} anti join spliced using (surrogate_key) where {step["scope"]}"""
        # This version of delta-rs tries an update before a delete, whichever is written first.
        (merge(table, changes, ["surrogate_key"]).when_matched_delete("new.gone")
            .when_matched_update(columns, "not new.gone").when_not_matched_insert(columns).execute())
    else:
        db.execute(f"create or replace temp table appended as {query}")
        write(table, "appended", "append")
    attach(table)

# The checks have passed.
for table in replaced:
    write(table, table, "overwrite")
