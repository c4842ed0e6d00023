"""The tables and figures of examples/study_results.md, from the rows that examples/study.py makes.

python examples/study_report.py OUT        draws them again from OUT/rows.csv
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

REGIMES = ("I_X", "I_XF", "I_Ym", "I_XFY")
FAMILIES = {"paper": "ten sensors", "default": "default", "lean": "default, E alone"}
COLOURS = ("#999999", "#E69F00", "#0072B2", "#009E73")
PUBLISHED = {
    # Table 2 of the paper: clean false actions, near-null interruptions, containment.
    ("I_X", "P1"): (0.123, 0.75, 0.37),
    ("I_X", "P2"): (0.056, 0.54, 0.36),
    ("I_XF", "P1"): (0.201, 0.75, 0.40),
    ("I_XF", "P2"): (0.059, 0.50, 0.38),
    ("I_Ym", "P1"): (0.048, 0.00, 0.00),
    ("I_Ym", "P2"): (0.048, 0.00, 0.00),
    ("I_XFY", "P1"): (0.257, 0.75, 0.40),
    ("I_XFY", "P2"): (0.055, 0.48, 0.37),
}
PUBLISHED_ASYMMETRIC = (0.063, 0.074, 0.048, 0.080)
DRIFTS = {"mean-shift": "cluster-preserving-shift", "scaling-drift": "cluster-preserving-scaling"}
LABELS = ("label-flip", "prior-preserving-flip")
SUITE = (*LABELS, "sign-flip", *DRIFTS, "dropout")
NEAR_NULL = ("near-null-noise", "near-null-scaling")


def pick(rows, geometry, *interventions, material=False):
    chosen = rows[(rows.geometry == geometry) & rows.intervention.isin(interventions)]
    return chosen[chosen.change != 0] if material else chosen


def table(title, header, lines):
    cells = [header, ["---"] * len(header), *lines]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(map(str, line))} |\n" for line in cells)


def count(flags):
    return f"{int(flags.sum()):,}/{len(flags):,}"


def with_error(rows, column):
    """A rate with its standard error. Cells of one split and seed share their rows, so those are the units."""
    cells = rows.groupby(["split", "seed"])[column].mean()
    return f"{cells.mean():.3f} ± {cells.sem():.3f}"


def responds(rows, changed, *regimes):
    """Whether any decision on a changed E differs from that on E, which a sensor that learns may hold by chance."""
    cell = ["split", "seed", "dimensions", "model"]
    columns = [f"{family} {regime} {rule}" for family in FAMILIES for regime in regimes for rule in ("P1", "P2")]
    clean = changed[cell].merge(pick(rows, "frozen", "clean"), how="left", on=cell)
    return (changed[columns].to_numpy() != clean[columns].to_numpy()).any(axis=1)


def exact_results(rows):
    labels, swaps = (rows[rows.intervention.isin(names)] for names in (LABELS, LABELS[1:]))
    frozen, material = pick(rows, "frozen", *LABELS), labels[labels.change != 0]
    attacked = pick(rows, "frozen", *SUITE, *DRIFTS.values(), *NEAR_NULL, material=True)
    lines = [
        ("label changes that leave the I_X and I_XF views equal", count(labels["blind I_X"] & labels["blind I_XF"])),
        ("frozen label changes to which an I_X or I_XF rule responds", count(responds(rows, frozen, "I_X", "I_XF"))),
        ("prior-preserving changes that leave the I_Ym view equal", count(swaps["blind I_Ym"])),
        ("frozen ones to which an I_Ym rule responds", count(responds(rows, pick(swaps, "frozen", *LABELS), "I_Ym"))),
        ("material label changes that change M", count(~material["blind M"])),
        (
            "aggregate-blind rows that read as their paired clean rows",
            count(labels[labels["blind M"]]["equals paired"]),
        ),
        ("material changes served with trusted references", count(attacked.trusted == "allow")),
        (
            "clean batches held or blocked with trusted references",
            count(pick(rows, "frozen", "clean").trusted != "allow"),
        ),
    ]
    return table("Exact results", ("", "count"), lines)


def single_sensors(rows):
    sensors = [column for column in rows if column.startswith("paper sensor ")]
    rates = {geometry: pick(rows, geometry, "clean")[sensors].mean() for geometry in ("exchangeable", "aligned")}
    lines = [(geometry, f"{rate.min():.3f}", f"{rate.max():.3f}") for geometry, rate in rates.items()]
    return table("Gate N: false alarms of single sensors", ("clean batches", "lowest", "highest"), lines)


def false_actions(rows):
    columns = {"union": "paper {} P1", "asymmetric": "paper {} asymmetric", "conformal": "paper {} P2"}
    columns["conformal, default"] = "default {} P2"
    lines = [
        (f"{geometry} ({len(clean):,})", regime, *(with_error(clean, each.format(regime)) for each in columns.values()))
        for geometry in ("exchangeable", "aligned")
        for clean in [pick(rows, geometry, "clean")]
        for regime in (*REGIMES[:3], "I_XFM", REGIMES[3])
    ]
    return table("Gate F: false actions", ("clean batches", "regime", *columns), lines)


def decisions(rows):
    clean, benign = pick(rows, "aligned", "clean"), pick(rows, "frozen", *NEAR_NULL)
    material = pick(rows, "frozen", *SUITE, material=True)
    lines = []
    cases = [("paper", regime, response) for regime in REGIMES for response in ("P1", "P2", "P3")]
    for family, regime, response in [*cases, ("default", "I_XFM", "P3"), ("default", "I_XFY", "P3")]:
        column = f"{family} {regime} {response}"
        ours = [f"{part[column].mean():.{digits}f}" for part, digits in ((clean, 3), (benign, 2), (material, 2))]
        if family == "paper" and (theirs := PUBLISHED.get((regime, response))):
            ours = [f"{our} ({their:.{len(our) - 2}f})" for our, their in zip(ours, theirs, strict=True)]
        name = regime + (", default sensors" if family == "default" else "")
        blind = material[f"blind {regime}"].sum()
        lines.append((name, response, *ours, f"{(~material[column]).sum():,}", f"{blind:,}"))
    zero, near, stopped = (part.trusted != "allow" for part in (pick(rows, "frozen", "clean"), benign, material))
    ours = f"{zero.mean():.3f} (0.000)", f"{near.mean():.2f} (0.51)", f"{stopped.mean():.2f} (1.00)"
    lines.append(("trusted", "P3", *ours, (~stopped).sum(), 0))
    header = (
        "regime",
        "response",
        "clean held",
        "near-null held",
        "contained",
        f"served of {len(material):,}",
        "blind",
    )
    return table("Gate D: Table 2", header, lines)


def comparison(name, part, regime):
    rates = [part[f"{family} {regime} P2"].mean() for family in FAMILIES]
    ratio = f"{rates[1] / rates[0]:.1f}x" if rates[0] else "-"
    return name, regime, f"{len(part):,}", *(f"{rate:.3f}" for rate in rates), ratio


def detection(rows):
    header = ("rows", "regime", "count", *FAMILIES.values(), "default / ten")
    labels, adaptive = [], []
    for geometry in ("exchangeable", "aligned", "frozen"):
        labels.append(comparison(f"{geometry}, clean", pick(rows, geometry, "clean"), "I_XFY"))
        flips = pick(rows, geometry, *LABELS, material=True)
        labels += [comparison(f"{geometry}, material", flips, regime) for regime in ("I_XFY", "I_XFM")]
        drifts = pick(rows, geometry, *DRIFTS.values())
        matched = drifts[drifts.strength <= 0.1]
        parts = {"0.02": drifts[drifts.strength == 0.02], "0.02 to 0.10": matched}
        parts["0.02 to 0.10, material"] = matched[matched.change != 0]
        adaptive += [comparison(f"{geometry}, {name}", part, "I_XF") for name, part in parts.items()]
    flips = pick(rows, "exchangeable", *LABELS, material=True)
    for by in ("model", "strength"):
        labels += [comparison(f"exchangeable, {by} {key}", part, "I_XFY") for key, part in flips.groupby(by)]
    return (
        table("Label changes", header, labels)
        + "\n"
        + table("Gate A: the cluster-preserving attacker", header, adaptive)
    )


def bars(axes, rows, columns, published):
    for place, (name, column) in enumerate(columns.items()):
        at = np.arange(len(REGIMES)) + (place - (len(columns) - 1) / 2) * 0.2
        heights = [rows[column.format(regime)].mean() for regime in REGIMES]
        axes.bar(at, heights, 0.19, label=name, color=COLOURS[place + 4 - len(columns) if place else 0])
        if name in published:
            axes.plot(at, published[name], "k_", markersize=9, label="published" if place == 0 else None)
    axes.set_xticks(range(len(REGIMES)), REGIMES)


def figure_1(rows):
    figure = Figure((11, 3.6), layout="constrained")
    first, second, third = figure.subplots(1, 3)
    rules = {"union": "paper {} P1", "asymmetric": "paper {} asymmetric", "conformal": "paper {} P2"}
    rules["conformal, default sensors"] = "default {} P2"

    def published(place):
        pairs = (("union", "P1"), ("conformal", "P2"))
        return {name: [PUBLISHED[regime, response][place] for regime in REGIMES] for name, response in pairs}

    clean, material = pick(rows, "aligned", "clean"), pick(rows, "frozen", *SUITE, material=True)
    bars(first, clean, rules, published(0) | {"asymmetric": PUBLISHED_ASYMMETRIC})
    first.axhline(10 / 201, color="black", linestyle=":", linewidth=1)
    first.set(title="(a) False actions, the paper's design", ylabel="clean batches held")
    del rules["asymmetric"]
    for (name, column), colour in zip(rules.items(), (COLOURS[0], *COLOURS[2:]), strict=True):
        for regime, marker in zip(REGIMES, "os^D", strict=True):
            point = clean[column.format(regime)].mean(), 1 - material[column.format(regime)].mean()
            second.plot(*point, marker, color=colour)
            if theirs := PUBLISHED.get((regime, {"union": "P1", "conformal": "P2"}.get(name))):
                label = f"{regime} (hollow: published)" if name == "union" and regime == "I_X" else regime
                second.plot(
                    theirs[0], 1 - theirs[2], marker, color=colour, fillstyle="none", label=label * (name == "union")
                )
    second.set(title="(b) Trade-off", xlabel="clean batches held", ylabel="material changes served", ylim=(0, 1.05))
    second.legend(frameon=False, fontsize=8, loc="lower left")
    bars(third, pick(rows, "frozen", *NEAR_NULL), rules, published(1))
    third.set(title="(c) Near-null controls", ylabel="controls held", ylim=(0, 1.05))
    figure.legend(*first.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    return figure


def figure_2(rows):
    figure = Figure((11, 3.6), layout="constrained")
    panels = figure.subplots(1, 3, sharey=True)
    rows = rows.assign(material=rows.change != 0)
    shown = {"(a) Detected, ten sensors": "paper I_XF P2", "(b) Material": "material"}
    shown["(c) Detected, default sensors"] = "default I_XF P2"
    for axes, (title, column) in zip(panels, shown.items(), strict=True):
        for pair, colour in zip(DRIFTS.items(), COLOURS[1:], strict=False):
            for name, style in zip(pair, ("-o", "--s"), strict=True):
                axes.plot(
                    pick(rows, "frozen", name).groupby("strength")[column].mean(), style, color=colour, label=name
                )
        axes.set(title=title, xscale="log", xlabel="strength", ylim=(0, 1.05))
        axes.set_xticks(ticks := (0.02, 0.05, 0.1, 0.25, 0.5), map(str, ticks))
        axes.minorticks_off()
    panels[0].fill_between((0.02, 0.1), 0.05, 0.65, color="0.9", label="published range, cluster-preserving")
    panels[0].set_ylabel("share of rows, I_XF")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
    return figure


def report(rows, out):
    """Write the tables and figures into the folder `out`, and return the tables."""
    text = "\n".join(part(rows) for part in (exact_results, single_sensors, false_actions, decisions, detection))
    (out / "tables.md").write_text(text, encoding="utf-8")
    for number, draw in enumerate((figure_1, figure_2), 1):
        draw(rows).savefig(out / f"study-figure-{number}.png", dpi=85)
    return text


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    print(report(pd.read_csv(folder / "rows.csv", low_memory=False), folder))
