"""When an instrument is in view, with a segmenter's flicker taken out."""

import numpy as np
from numpy.typing import NDArray

from catsg.graph.scene_graphs import SceneGraphs
from catsg.graph.timebase import end_times

LONGEST_DROPOUT_S = 1.0
SHORTEST_VISIT_S = 0.5


def visits(graphs: SceneGraphs) -> dict[int, NDArray[np.intp]]:
    """For each instrument that comes into view, (visits, 2) first and last records."""
    times, vocabulary = graphs.require_times(), graphs.vocabulary
    ends, marks = end_times(times), vocabulary.ids("object", vocabulary.roles.marks)
    shown = graphs.present & graphs.assessed[:, None] & vocabulary.is_instrument
    shown[:, marks] = False
    found = {}
    for instrument in np.flatnonzero(shown.any(0)).tolist():
        records = np.flatnonzero(shown[:, instrument])
        apart = times[records[1:]] - ends[records[:-1]] >= LONGEST_DROPOUT_S - 1e-6
        first, last = records[np.append(True, apart)], records[np.append(apart, True)]
        lasting = ends[last] - times[first] >= SHORTEST_VISIT_S
        if lasting.any():
            found[instrument] = np.column_stack([first, last])[lasting]
    return found
