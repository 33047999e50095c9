"""A log's periods, each compared with one reference.

`run` is the whole path.
`periods` cuts the log, by the `times` of its rows and the `spans` of the calendar, and leaves out
its `strays`. `judging` gives each period a verdict, with its volume if `closing` allows, and
`episodes` gathers the alarms.

`history` stores the periods between runs, for one reference. `recording`
adds a run to them: `merging` finds by `fingerprints` what it supersedes, and `layout` puts the
parts back on the calendar.
"""
