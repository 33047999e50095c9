"""The one model of tables and their columns.

A `Table` holds columns as they were given. `interpreter` reads each as a `Column`, as people write
them: it parses numbers in text, knows the spellings of a missing value, and marks identifiers.
`records` and `items` make columns of nested fields, and of lists that are no embeddings.
`selection` applies the user's options, `pairing` puts two tables' columns on shared levels, and
`encoding` turns the pairs into a matrix. `pooled` pairs every column, for `feature_tests`.

`table`, `records`, `column`, `names`, `numbers` and `pooled` load without Arrow, which arrays do
not need.
"""
