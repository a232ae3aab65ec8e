"""PAI-Blade's example, on a stand-in for its Mask R-CNN. Needs TensorFlow, to build the graph."""

import argparse
import statistics
import timeit

import burnish
from mask_rcnn_graph import INPUT, OUTPUTS, Config, build, sample_image

RUNS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=64, help="of the first layer (default: 64)")
    parser.add_argument("--budget", type=float, help="seconds for timing steps and for tuning")
    options = parser.parse_args()

    graph_def = build(Config(width=options.width))
    test_data = {f"{INPUT}:0": sample_image(800, 1000)}
    model, spec, report = burnish.optimize(
        graph_def,
        "o1",
        device_type="cpu",
        inputs=[INPUT],
        outputs=OUTPUTS,
        test_data=[test_data],
        budget=options.budget,
    )
    print(report)

    image = test_data[f"{INPUT}:0"].astype("uint8")
    with spec:
        seconds = timeit.repeat(lambda: model.run({INPUT: image}), repeat=RUNS, number=1)
    reported = report.to_dict()["overall"]["optimized"]
    print(
        f"The median of {RUNS} runs is {statistics.median(seconds) * 1e3:.2f} ms; "
        f"the report has {reported}."
    )


if __name__ == "__main__":
    main()
