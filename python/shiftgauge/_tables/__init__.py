"""The one model of tables and their columns.

`door` turns any input into a `Table`, which holds columns as they were given; `read` does so for
files. `schema` then takes tables to pairs of columns, in three steps. `selection` applies the
user's options. `interpreter` reads each chosen column as people write them: it parses numbers in
text, knows the spellings of a missing value, and marks identifiers. `pairing` puts two tables'
columns on shared levels. `encoding` turns the pairs into a matrix.

`door`, `table`, `records`, `column`, `names`, `numbers` and `pooled` load without Arrow, which
arrays do not need.
"""
