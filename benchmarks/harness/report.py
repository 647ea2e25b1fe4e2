"""Sections yield tables, targets and remarks; this prints them as Markdown and keeps them."""

import json
from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Table:
    caption: str
    header: list[str]
    rows: list[list]

    def __str__(self):
        lines = [self.header, ["---"] * len(self.header), *self.rows]
        cells = ("| " + " | ".join(map(_cell, line)) + " |" for line in lines)
        return "\n".join([self.caption, "", *cells])


@dataclass(frozen=True)
class Target:
    """`unit` is "×" for a ratio, "%" for a share of 1, or any other text."""

    name: str
    measured: float
    at_least: float | None = None
    at_most: float | None = None
    unit: str = "×"

    @property
    def row(self):
        bounds = {"≥": self.at_least, "≤": self.at_most}
        wanted = [f"{sign} {self._show(b)}" for sign, b in bounds.items() if b is not None]
        met = (self.at_least is None or self.measured >= self.at_least) and (
            self.at_most is None or self.measured <= self.at_most
        )
        return [self.name, ", ".join(wanted), self._show(self.measured), "yes" if met else "**no**"]

    def _show(self, value):
        return f"{100 * value if self.unit == '%' else value:.3g}{self.unit}"


def _cell(value):
    if value is None:
        return "–"
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def publish(findings, stem):
    """Print each finding as it comes and the targets last; keep both in stem.md and stem.json."""
    texts, targets = [], []

    def show(finding):
        texts.append(str(finding))
        print(f"\n{finding}", flush=True)

    for finding in findings:
        if isinstance(finding, Target):
            targets.append(finding)
        else:
            show(finding)
    if targets:
        show(Table("Targets", ["Work", "Target", "Measured", "Met"], [t.row for t in targets]))
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".md").write_text("\n\n".join(texts) + "\n", encoding="utf-8")
    stem.with_suffix(".json").write_text(json.dumps([asdict(each) for each in targets]))
