"""Draws the ratios in a table from `rondo-bench --tsv`, one line for each shape."""

import argparse
import csv
from pathlib import Path

import matplotlib.pyplot as plt

MARKERS = {"f16": "o", "bf16": "s", "tf32": "^", "f32": "D"}
TITLES = {"infer": "Inference", "train": "Training"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("image", type=Path, help="its suffix gives the format")
    arguments = parser.parse_args()
    with arguments.table.open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))

    plt.rcParams.update({"svg.fonttype": "none", "text.parse_math": False})
    height = 1.2 + 0.25 * len({row["name"] for row in rows})
    figure, panels = plt.subplots(1, 2, sharex=True, sharey=True, figsize=(10, height), layout="constrained")
    for panel, (mode, title) in zip(panels, TITLES.items(), strict=True):
        for precision, marker in MARKERS.items():
            chosen = [row for row in rows if (row["mode"], row["precision"]) == (mode, precision)]
            ratios = [float(row["ratio"]) for row in chosen]
            panel.plot(ratios, [row["name"] for row in chosen], marker, markersize=5, label=precision)
        panel.set(title=title, xscale="log", xlabel="The peer's time over Rondo's")
        panel.set_xticks([1, 2, 3, 5, 10], ["1", "2", "3", "5", "10"])
        panel.minorticks_off()
        panel.axvline(1, color="black", linewidth=1)
        panel.grid(alpha=0.3)
    panels[0].invert_yaxis()
    panels[1].legend()
    figure.savefig(arguments.image)


if __name__ == "__main__":
    main()
