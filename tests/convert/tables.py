# mypy: ignore-errors
"""Loads each folder of tables with pyarrow and DuckDB, and prints its sums as one line of JSON."""

import json
import sys

import duckdb
import pyarrow.csv
import pyarrow.parquet

TABLES = ["tasks", "dependencies", "transfers", "messages", "data", "workers"]
SUMS = {
    "tasks": "select rank, coalesce(name, 'unknown'), count(*), coalesce(sum(end_seconds - start_seconds), 0) from tasks group by all",
    "workers": "select rank, kind, count(*) from workers group by all",
    "transfers": "select rank, source_node || '>' || destination_node, sum(bytes) from transfers group by all",
    "messages": "select rank, receiver::text, sum(bytes) from messages group by all",
    "tasks_without_worker": "select count(*) from tasks anti join workers using (rank, worker)",
    "repeated_data": "select count(*) - count(distinct (rank, data)) from data",
    "unknown_data": "select count(*) from (select rank, data from transfers union select rank, data from messages) used anti join data using (rank, data) where used.data is not null",
    "received": "select count(receive_seconds) from messages",
    "dependencies": "select count(before_job) from dependencies",
    "traffic_by_tile": "select coordinate_0, coordinate_1, sum(messages.bytes) from messages join data using (rank, data) where name like 'A%' group by all",
}


def sums(folder: str) -> dict[str, object]:
    database = duckdb.connect()
    for name in TABLES:
        table = pyarrow.parquet.read_table(f"{folder}/{name}.parquet")
        types = pyarrow.csv.ConvertOptions(column_types=table.schema, strings_can_be_null=True, null_values=[""])
        lines = pyarrow.csv.ParseOptions(newlines_in_values=True)
        text = pyarrow.csv.read_csv(f"{folder}/{name}.csv", parse_options=lines, convert_options=types)
        for field in table.schema:
            ours, theirs = table[field.name].to_pylist(), text[field.name].to_pylist()
            if field.type == "string":
                assert not any(cell and cell[0] in "=+@" for cell in theirs), (folder, name, field)
                ours, theirs = [cell or None for cell in ours], [cell and cell.removeprefix("'") for cell in theirs]
            assert ours == theirs, (folder, name, field)
        assert database.read_csv(f"{folder}/{name}.csv").shape == table.shape, (folder, name)
        database.read_parquet(f"{folder}/{name}.parquet").create_view(name)
    return {name: database.sql(query).fetchall() for name, query in SUMS.items()}


for path in sys.argv[1:]:
    print(json.dumps(sums(path)))
