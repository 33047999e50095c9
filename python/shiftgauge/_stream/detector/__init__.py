"""The online detector.

- `array_encoder` and `table_encoder` turn the user's rows into numbers, the same way in any batch.
  The second keeps one of the `codebooks` for each column.
- `features` says what the core measures of each row, and `averaging` which averages it keeps.
- `thresholds` sets how high their statistics may go, on mock streams. `model` fits those three.
- `alarm` says when a change began, and in which columns, from the sums in `recent`.
- `coarse` rounds what is kept of the reference, so that no single value is.
- `storage` is the saved file, and `detector` is the public class.

The loop over rows is in cpp/monitor.
"""
