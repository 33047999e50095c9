"""What is gross enough to be a fault. docs/tables.md states these rules."""

from __future__ import annotations

import math

import numpy as np
from scipy.special import betaln, gammaln, ndtr

from shiftgauge._drift.context import Narrowed
from shiftgauge._drift.faults import survey
from shiftgauge._drift.faults.record import MANY_OUTSIDE, Range, Record
from shiftgauge._drift.faults.segments import Segments
from shiftgauge._drift.faults.survey import Fault, Link, Mark, Overflow, Share, Survey

LEAST_RISE = 0.35
"""A fault is at least this `angle` above the worst: from 0% to 3%, or from 10% to 23%."""
_OF_WORST = 0.5  # It is also above the worst by this much of the worst's own rise.
_PILE_FACTOR = 3  # One value is a fault if its share grew this many times,
_STUCK_FACTOR = 10  # or if the share of all other values shrank this many times.

_SEGMENT_RISE = 0.5  # Within a segment, a share must rise by so much, or else reach all the rows
_SEGMENT_ROOM = 0.25  # from at least so far below.

_FURTHER = 0.5  # A tail may grow by this much of what it has grown already.
_REMOTE, _ABSURD = 10, 1000  # So many ranges away, a few numbers are a fault, and a single one.

_NO_LINK = 4  # Correlations within so many standard errors of 0 may all be chance.
_PERFECT = 0.9  # Ranks with ties can lose a closer link than this by chance.

_LEVEL = 1e-3  # This is the chance of any false fault, where rows are exchangeable.
_RULES_OF_COLUMN, _RULES_OF_SEGMENT = 9, 3


def surveyed(within: Narrowed, *, calibrated: bool) -> Survey:
    """Measure a batch. No mix of strata leaves the source's range, so that takes all the rows.

    A `calibrated` record already allows for dependent rows, so chance then counts rows, not units.
    """
    pairs, units = within.found.pairs, within.units
    segments = Segments([*within.contexts, *pairs])
    shares = list(survey.of_rows(pairs))
    for pair in pairs:
        shares += [*survey.of_column(pair), *segments.shares(pair)]
    m, n = pairs[0].counts.sum(axis=1).tolist()
    return Survey(
        shares=[share for share in shares if share.rows > share.usual * share.size],
        overflows=[found for pair in within.whole if (found := survey.overflow(pair))],
        links=survey.links_of(pairs),
        n_columns=len(pairs),
        n_segments=len(segments),
        units_per_row=(1, 1) if calibrated else (units.counts[0] / m, units.counts[1] / n),
    )


def faults_of(batch: Survey, record: Record) -> list[Fault]:
    """Return what the batch has that is a fault against this record.

    The segments come first, from the surest. Half the level is theirs.
    """
    of_column = _LEVEL / 2 / (_RULES_OF_COLUMN * batch.n_columns)
    of_segment = _LEVEL / 2 / (_RULES_OF_SEGMENT * batch.n_columns * max(batch.n_segments, 1))
    chances = {
        share: _chance(share, max(share.usual, share.elsewhere), batch)
        for share in batch.shares
        if share.mark.segment and record.is_complete and _is_gross_in_segment(share, record, batch)
    }
    return [
        *sorted(
            (share for share in chances if chances[share] <= of_segment), key=chances.__getitem__
        ),
        *(own for own in batch.overflows if _is_far_out(own, record, batch, of_column)),
        *(
            share
            for share in batch.shares
            if not share.mark.segment
            and _is_gross(share, record, batch)
            and _chance(share, _precedent(share, record), batch) <= of_column
        ),
        *(own for own in batch.links if _is_unlinked(own, record, batch, of_column)),
    ]


def is_far_above(rise: float, worst: float) -> bool:
    """Return whether one rise in a share is gross beside the worst one on record."""
    return rise >= worst + max(LEAST_RISE, _OF_WORST * worst)


def _is_gross(share: Share, record: Record, batch: Survey) -> bool:
    now, measure = share.rows / share.size, share.mark.measure
    if measure == "outside":  # `_is_far_out` judges that, by the numbers themselves.
        return False
    is_pile = now >= _PILE_FACTOR * share.usual or _STUCK_FACTOR * (1 - now) <= 1 - share.usual
    if measure in ("mode", "pile") and not is_pile:  # It is a change of mix, and so drift.
        return False
    worst = record.worst(share.mark)
    if measure == "sentinel" and not _may_be_beyond(share, record, batch, 1):
        # A column that piles up anyway will do so just outside its range too.
        worst = max(worst, record.worst(share.mark._replace(measure="pile")) - LEAST_RISE)
    return is_far_above(survey.rise(share), worst)


def _is_gross_in_segment(share: Share, record: Record, batch: Survey) -> bool:
    if share.mark.measure == "outside" and not _may_be_beyond(share, record, batch, 0):
        return False  # The ordinary batches have been there too.
    precedent = max(_precedent(share, record), share.elsewhere)
    needed = _SEGMENT_ROOM if share.rows == share.size else _SEGMENT_RISE
    return share.rows / share.size >= precedent + needed


def _precedent(share: Share, record: Record) -> float:
    """Return the source's share, raised by the worst rise on record."""
    half_angle = math.asin(math.sqrt(share.usual)) + record.worst(share.mark) / 2
    return math.sin(min(half_angle, math.pi / 2)) ** 2


def _n_beyond(own: Overflow, record: Record, ranges: float) -> int:
    """Return how many numbers lie more than so many ranges outside all that is ordinary."""
    low, high, stray = record.ranges.get(own.column, Range(own.low, own.high))
    low, high = min(low, own.low), max(high, own.high)
    seen = [end for end in (low, own.low, own.high, high) if math.isfinite(end)]
    span = seen[-1] - seen[0] or abs(own.high) or math.inf
    if ranges:
        below = above = ranges * span
    else:  # A column that has left the source's range before may go on.
        below, above = (max(stray, _FURTHER * gone) for gone in (own.low - low, high - own.high))
    return int(own.counts[(own.values < low - below) | (own.values > high + above)].sum())


def _may_be_beyond(share: Share, record: Record, batch: Survey, ranges: float) -> bool:
    """Return whether the column has numbers that far outside for half of this share's rows."""
    own = (each for each in batch.overflows if each.column == share.mark.column)
    return 2 * sum(_n_beyond(each, record, ranges) for each in own) >= share.rows


def _is_far_out(own: Overflow, record: Record, batch: Survey, level: float) -> bool:
    """Return whether many numbers lie outside all that was seen, or a few lie very far outside."""

    def is_beyond_chance(count: int) -> bool:
        # A new number is as likely to fall beyond either end as between any two neighbours.
        return count > 0 and _tail(count, own.size, 0, own.source_size, batch, spare=2) <= level

    n_outside = _n_beyond(own, record, 0)
    return (
        (n_outside >= MANY_OUTSIDE * own.size and is_beyond_chance(n_outside))
        or is_beyond_chance(_n_beyond(own, record, _REMOTE))
        # Even under a tail as heavy as Cauchy's, the chance of one such number is 1 in _ABSURD.
        or _n_beyond(own, record, _ABSURD * max(1, own.variety)) > 0
    )


def _is_unlinked(own: Link, record: Record, batch: Survey, level: float) -> bool:
    """Return whether a column that always went with some other now goes with none."""
    weakest = min(abs(own.before) - record.worst(Mark("unlinked", own.column)), _PERFECT)
    m, n = np.multiply((own.source_size, own.size), batch.units_per_row)
    if not record.is_complete or min(m, n) <= 3:
        return False
    if own.strongest > min(weakest / 2, _NO_LINK / math.sqrt(own.size)):
        return False
    fall = math.atanh(weakest) - math.atanh(own.strongest)
    return bool(ndtr(-fall / math.sqrt(1 / (m - 3) + 1 / (n - 3))) <= level)


def _chance(share: Share, usual: float, batch: Survey) -> float:
    """Return the chance of so many rows, if the source has shown this share of them."""
    chance = _tail(share.rows, share.size, usual, share.source_size, batch, spare=1)
    is_chosen = share.mark.measure in ("pile", "sentinel", "filler", "stuck")
    return chance * (share.size / share.rows if is_chosen else 1)


def _tail(rows: int, size: int, usual: float, source_size: int, batch: Survey, spare: int) -> float:
    """Return the beta-binomial tail, in independent units. With one spare, it is Fisher's test."""
    m = source_size * batch.units_per_row[0]
    n = max(1, round(size * batch.units_per_row[1]))
    a, b = usual * m + spare, max((1 - usual) * m + 1 - spare, 1e-9)
    k = np.arange(rows * n // size, n + 1)
    ways = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    return float(np.exp(ways + betaln(a + k, b + n - k) - betaln(a, b)).sum())
