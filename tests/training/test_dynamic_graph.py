import numpy as np
import pytest
import torch
from torch_geometric.data import Batch

from benchmarks.windows import plain_window
from catsg import CATSG, CatsgError, SceneGraphs
from catsg.formats.release import records
from catsg.simulator.surgery import simulate_graphs
from catsg.training.dynamic_graph import Windows

TEMPORAL = 8


@pytest.fixture(scope="module")
def graphs():
    whole = simulate_graphs(3, 80)
    return whole[(whole.times < 30) | (whole.times > 41)]


def edge_list(data):
    return sorted(zip(*data.edge_index.tolist(), data.edge_attr.argmax(1).tolist(), strict=True))


@pytest.mark.parametrize(("window", "stride_s"), [(30, 3.0), (1, 3.0), (10, 0.2)])
def test_windows_equal_those_of_a_plain_loop(graphs, window, stride_s):
    frames, windows = [record for _, record in records(graphs)], graphs.to_pyg(window, stride_s)
    assert len(windows) == len(graphs)
    for last in range(0, len(graphs), 19):
        expected = plain_window(frames, graphs.times.tolist(), last, CATSG, window, stride_s)
        torch.testing.assert_close(windows[last].x, expected.x)
        assert edge_list(windows[last]) == edge_list(expected)
        assert windows[last].y.item() == graphs.steps[last]


def test_a_batch_is_what_pyg_would_collate(graphs):
    windows, chosen = Windows([graphs])[5:], [300, 0, 17, 17]
    ours, theirs = windows.batch(chosen), Batch.from_data_list([windows[n] for n in chosen])
    for key in ("x", "batch", "ptr", "y", "offset", "node_class"):
        assert torch.equal(ours[key], theirs[key])
    assert edge_list(ours) == edge_list(theirs)
    assert sum(batch.num_graphs for batch in windows.loader(100, shuffle=True)) == len(windows)


def test_a_window_never_reaches_into_another_surgery(graphs):
    first_of_second = Windows([graphs, graphs])[len(graphs)]
    assert first_of_second.offset.unique().tolist() == [0]


def test_windows_without_nodes_keep_their_place_in_a_batch():
    graphs = SceneGraphs.blank(CATSG, [1, 2, 3], [0, 1, 2])
    graphs.present[1, 9] = True
    batch = Windows([graphs], 1).batch([0, 1, 2])
    assert (batch.num_graphs, batch.batch.tolist()) == (3, [1])
    assert batch.x[0, -4:].tolist() == [0, 0, 0, 0]


def test_the_switches_remove_or_scramble_only_their_own_part(graphs):
    chosen = np.arange(200, 300, 10)
    full = Windows([graphs]).batch(chosen)
    assert len(full.edge_type.unique()) > 2
    assert Windows([graphs], semantic=False).batch(chosen).edge_type.unique().tolist() == [
        0,
        TEMPORAL,
    ]
    assert torch.equal(Windows([graphs], spatial=False).batch(chosen).x, full.x[:, :-4])
    assert Windows([graphs], edges="none").batch(chosen).num_edges == 0
    shuffled = Windows([graphs], edges="shuffled").batch(chosen)
    assert torch.equal(shuffled.edge_type, full.edge_type)
    assert torch.equal(*shuffled.batch[shuffled.edge_index])
    assert (shuffled.edge_index[1] != full.edge_index[1]).float().mean() > 0.9


def test_records_without_times_are_refused(graphs):
    with pytest.raises(CatsgError, match="--source-fps"):
        graphs.replace(times=None).to_pyg()
