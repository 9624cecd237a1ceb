"""Turns the results of the silent campaign into figures, and compares those with the targets."""

from __future__ import annotations

from collections.abc import Sequence

from score import SHORT_RUN, allowed_misses, failures, row
from silent.trial import DEFAULT, MODES, STRICT, SilentResult
from trial import CORRECT

MISSED_PERCENT = {DEFAULT: 20, STRICT: 5}
# The first three are left out: still correct, bound to hang, and seen to hang or fail in a real job.
COLUMNS = ("harmless", "must hang", "loud", "silent", "default", "default %", "strict", "strict %")


def figures(mutants: Sequence[SilentResult], recorded: bool) -> list[object]:
    silent = sum(result.silent for result in mutants)
    cells: list[object] = [
        sum(result.equivalent for result in mutants),
        sum(result.hanging for result in mutants),
        sum(result.loud for result in mutants),
        silent,
    ]
    for mode in MODES if recorded else ():
        named = sum(mode in result.named_in for result in mutants)
        cells += [named, f"{100 * named / silent:.1f}" if silent else "-"]
    return cells


def silent_table(results: Sequence[SilentResult], recorded: bool) -> str:
    def rows(some: list[SilentResult], field: str) -> list[str]:
        labels = sorted({getattr(result, field) for result in some})
        groups = {label: [result for result in some if getattr(result, field) == label] for label in labels}
        return [row(label, figures(group, recorded)) for label, group in groups.items()]

    correct = [result for result in results if result.kind == CORRECT]
    mutants = [result for result in results if result.kind != CORRECT]
    lines = [row("", COLUMNS[: len(figures(mutants, recorded))])]
    for label, needs_strict in (("default list", False), ("only --strict", True)):
        some = [result for result in mutants if result.needs_strict == needs_strict]
        lines += [*rows(some, "kind"), row(f"= {label}", figures(some, recorded)), ""]
    passed = sum(not result.fault for result in correct)
    lines += [*rows(mutants, "stack"), "", row("all", figures(mutants, recorded)), ""]
    return "\n".join([*lines, f"Correct programs that passed in both modes: {passed} of {len(correct)}"])


def missed_silent_targets(results: Sequence[SilentResult], wanted: int, recorded: bool) -> list[str]:
    missed = failures(results, "typed programs", "mutants of typed programs")
    silent = [result for result in results if result.silent]
    if len(silent) < wanted:
        missed.append(f"only {len(silent)} of {wanted} mutants were silent")
    for mode in MODES if recorded else ():
        # In a short run, chance decides how many mutants have a defect that only --strict looks for.
        is_spared = mode == DEFAULT and len(silent) < SHORT_RUN
        misses = sum(mode not in each.named_in and not (is_spared and each.needs_strict) for each in silent)
        if misses > (allowed := allowed_misses(len(silent), MISSED_PERCENT[mode])):
            missed.append(
                f"{misses} of {len(silent)} silent mutants went unnamed in {mode} mode, and {allowed} may"
            )
    return missed
