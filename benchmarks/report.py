"""Results as a Markdown table and a chart."""

import os
import platform
from importlib.metadata import version

PACKAGES = (
    "tensorflow",
    "tensorflow-datasets",
    "grain",
    "tfrecord",
    "numpy",
    "numba",
    "protobuf",
    "pillow",
    "simplejpeg",
    "isal",
)


def heading():
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    return (
        f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, {versions}\n\n"
        "| Workload | Contender | Ratio | Spread | Wall per record | CPU per record | Peak memory |\n"
        "|---|---|--:|--:|--:|--:|--:|"
    )


def _time(seconds):
    size, unit = (1, "s") if seconds > 0.999 else (1e-3, "ms") if seconds > 0.999e-3 else (1e-6, "µs")
    return f"{seconds / size:.3g} {unit}"


def lines(result):
    output = []
    for row in result["rows"]:
        ratio, spread = f"{row['ratio']:.3g}x", "{:.3g} to {:.3g}".format(*row["spread"])
        if row["contender"] == "recordio":
            ratio = f"**{ratio}**"
        cells = (
            ["", row["contender"], ratio, spread] if output else [result["title"], row["contender"], "1x", ""]
        )
        output.append(
            " | ".join(["", *cells, _time(row["wall"]), _time(row["cpu"]), f"{row['peak']:.0f} MB", ""])
        )
    return "\n".join(line.strip() for line in output)


def scaling(results):
    """Return a table of what limits the use of more cores: the GIL, and the consuming thread."""
    table = [
        "",
        "| Workload | Contender | Time under the GIL | Consumer's CPU per batch |",
        "|---|---|--:|--:|",
    ]
    for result in results:
        for row in result["rows"]:
            if row["gil"] is not None or row["contender"] == "2 processes":
                gil = "" if row["gil"] is None else f"{row['gil']:.0%}"
                consumer = _time(row["consumer"] * (result["batch_size"] or 1))
                table.append(f"| {result['title']} | {row['contender']} | {gil} | {consumer} |")
    return "\n".join(table)


def chart(results, path):
    import matplotlib.pyplot as plt

    results = [result for result in results if result["charted"]]
    figure, axes = plt.subplots(figsize=(9, 0.42 * len(results) + 1), layout="constrained")
    for index, shift, colour in ((1, -0.19, "#2563eb"), (2, 0.19, "#a8c3f5")):
        rows = [result["rows"][index] for result in results]
        places = [i + shift for i in range(len(rows))]
        widths = [row["ratio"] - 1 for row in rows]
        axes.barh(places, widths, 0.38, left=1, color=colour, label=rows[0]["contender"])
        for place, row in zip(places, rows, strict=True):
            axes.text(max(row["ratio"], 1) * 1.03, place, f"{row['ratio']:.1f}x", va="center", size=8)
    axes.set_yticks(range(len(results)), [f"{r['title']}, over {r['rows'][0]['contender']}" for r in results])
    axes.set_xscale("log")
    axes.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20, 50], [f"{tick}x" for tick in ticks])
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("Median throughput ratio; left of the line is a loss")
    axes.spines[["top", "right"]].set_visible(False)
    axes.invert_yaxis()
    axes.legend(frameon=False, loc="upper right")
    figure.savefig(path, dpi=110)
