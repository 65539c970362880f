from pathlib import Path
from typing import Annotated

from typer import Option, echo

from catsg.cli._options import AsJson, ModelFolder, Output
from catsg.cli._printing import print_json, print_named, print_table


def command(
    output: Output = Path("catsg-demo"),
    model: ModelFolder = None,
    duration: Annotated[
        float, Option(min=1, max=900, metavar="SECONDS", help="Of the simulated surgery.")
    ] = 100,
    as_json: AsJson = False,
) -> None:
    """Simulate a short surgery, analyze its video, and score the result. Needs no data."""
    from catsg.inference.model_folder import Model
    from catsg.pipeline.demo import run_demo

    demo = run_demo(output, Model(model), duration)
    events, steps = demo.graphs.events_table(), demo.graphs.steps_table()
    if as_json:
        scores = {"steps": demo.step_scores, "relations": demo.relation_scores}
        found = {"steps": steps.to_dicts(), "events": events.to_dicts()}
        return print_json(found | {"simulated_scores": scores, "report": str(demo.report)})
    source = demo.graphs.provenance
    print_table(events.drop("source").to_dicts(), f"Events ({source.get('relations')})")
    print_table(steps.to_dicts(), f"Steps ({source.get('steps', 'not determined')})")
    print_named(demo.relation_scores.per_class, "relation", "Against the simulator's truth, in %")
    echo(
        f"Relations: macro F1 {demo.relation_scores['macro_f1']:.1f}. "
        f"Steps: accuracy {demo.step_scores['accuracy']:.1f}.\n"
        "These are scores on simulated data. They say nothing about real surgeries.\n"
        f"Report: {demo.report}"
    )
