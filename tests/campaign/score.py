"""Turns results into figures, and compares those with the targets."""

from __future__ import annotations

import math
from collections.abc import Sequence

from trial import CORRECT, Result

MISNAMED_PERCENT = 2
SHORT_RUN = 100
COLUMNS = ("correct", "passed", "mutants", "hung", "detected", "named", "named %", "proven")


def row(label: str, cells: Sequence[object]) -> str:
    return f"{label:<20}" + "".join(f"{cell:>10}" for cell in cells)


def figures(results: list[Result], recorded: bool) -> list[object]:
    correct = [result for result in results if result.kind == CORRECT]
    hung, named = sum(result.hung for result in results), sum(result.named for result in results)
    cells: list[object] = [len(correct), sum(not result.fault for result in correct)] if correct else ["", ""]
    cells += [len(results) - len(correct), hung]
    if recorded:
        cells += [
            sum(result.detected for result in results),
            named,
            f"{100 * named / hung:.1f}" if hung else "-",
            sum(result.culprit_proven for result in results),
        ]
    return cells


def table(results: list[Result], recorded: bool) -> str:
    total = figures(results, recorded)
    lines = [row("", COLUMNS[: len(total)])]
    for kind in sorted({result.kind for result in results} - {CORRECT}):
        lines.append(row(kind, figures([result for result in results if result.kind == kind], recorded)))
    lines.append("")
    for stack in sorted({result.stack for result in results}):
        lines.append(row(stack, figures([result for result in results if result.stack == stack], recorded)))
    confirmed = sum(result.confirmed_bare for result in results)
    lines += ["", row("all", total), "", f"Hangs also seen in a run without ranktape: {confirmed}"]
    return "\n".join(lines)


def allowed_misses(count: int, percent: int) -> int:
    """A short run may have one or two misses, as it cannot show a rate this small."""
    return math.ceil(count * percent / 100) if count < SHORT_RUN else count * percent // 100


def failures(results: Sequence[Result], programs: str, mutants: str) -> list[str]:
    missed = []
    for label, correct in ((programs, True), (mutants, False)):
        if count := sum(bool(result.fault) for result in results if (result.kind == CORRECT) == correct):
            missed.append(f"{count} {label} failed")
    return missed


def missed_targets(results: list[Result], wanted_hangs: int) -> list[str]:
    missed = failures(results, "correct programs", "mutants")
    hung = sum(result.hung for result in results)
    if hung < wanted_hangs:
        missed.append(f"only {hung} of {wanted_hangs} mutants hung")
    allowed = allowed_misses(hung, MISNAMED_PERCENT)
    misnamed = sum(bool(result.misnamed) for result in results)
    if misnamed > allowed:
        missed.append(f"{misnamed} of {hung} hangs were blamed on other ranks, and {allowed} may be")
    return missed
