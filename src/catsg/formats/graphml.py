"""Graphs for NetworkX, Gephi and yEd."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from catsg.errors import CatsgError, needs_extra
from catsg.files import replacing
from catsg.formats.graph_tables import nodes_table, records_table, relations_table
from catsg.graph.scene_graphs import SceneGraphs

_TYPES = {"String": "string", "Boolean": "boolean", "Int64": "long"}


def _known(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if value is not None}


def to_networkx(graphs: SceneGraphs, frame: int) -> Any:
    """A MultiDiGraph whose nodes are object names and whose edge keys are predicates."""
    with needs_extra("plots"):
        import networkx as nx

    if frame not in graphs.frames:
        nearest = (
            f"; the nearest is {graphs.frames[np.abs(graphs.frames - frame).argmin()]}"
            if len(graphs)
            else ""
        )
        raise CatsgError(
            f"{graphs.name or 'the graphs'}: no record has the frame number {frame}{nearest}"
        )
    record = graphs[graphs.frames == frame]
    graph = nx.MultiDiGraph(**_known(records_table(record).row(0, named=True)))
    for node in nodes_table(record).drop("frame").iter_rows(named=True):
        graph.add_node(node.pop("object"), **_known(node))
    for edge in relations_table(record).drop("frame").iter_rows(named=True):
        graph.add_edge(edge.pop("subject"), edge.pop("object"), edge["predicate"], **_known(edge))
    return graph


def _escaped(column: str) -> pl.Expr:
    text = pl.col(column).cast(pl.String).str.replace_all(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "")
    return text.str.replace_many(["&", "<", ">", '"'], ["&amp;", "&lt;", "&gt;", "&quot;"])


def _node_id(column: str) -> pl.Expr:
    return pl.format("{}:{}", "frame", _escaped(column))


def write_graphml(graphs: SceneGraphs, path: Path) -> None:
    """One graph per surgery. Its nodes are `<frame>:<object>`, and carry their record's labels."""
    relations = relations_table(graphs)
    ends = [relations.select("frame", object=end) for end in ("subject", "object")]
    # GraphML does not allow an edge to an undeclared node.
    nodes = pl.concat([nodes_table(graphs), *ends], how="diagonal")
    nodes = nodes.unique(["frame", "object"], keep="first", maintain_order=True)
    nodes = nodes.join(
        records_table(graphs).select("frame", "time_s", "step", "technique"),
        "frame",
        maintain_order="left",
    )
    elements = {
        "node": (nodes, nodes.columns, pl.format('id="{}"', _node_id("object"))),
        "edge": (
            relations,
            ["frame", "predicate", "score"],
            pl.format('source="{}" target="{}"', _node_id("subject"), _node_id("object")),
        ),
    }
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
        for tag, (table, columns, _) in elements.items():
            for name in columns:
                kind = _TYPES.get(str(table[name].dtype), "double")
                file.write(
                    f'<key id="{tag}_{name}" for="{tag}" attr.name="{name}" attr.type="{kind}"/>\n'
                )
        file.write('<graph edgedefault="directed">\n')
        for tag, (table, columns, attributes) in elements.items():
            data = [
                pl.format(f'<data key="{tag}_{name}">{{}}</data>', _escaped(name))
                for name in columns
            ]
            line = pl.concat_str(
                pl.format(f"<{tag} {{}}>", attributes),
                *data,
                pl.lit(f"</{tag}>\n"),
                ignore_nulls=True,
            )
            for part in table.iter_slices(20_000):
                file.write(part.select(line.str.join()).item())
        file.write("</graph>\n</graphml>\n")
