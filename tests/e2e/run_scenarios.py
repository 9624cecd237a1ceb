"""run_scenarios.py FAMILY [UNITTEST_OPTION]...: runs the scenarios in tests/programs/FAMILY/answers.py.

    python3 tests/e2e/run_scenarios.py messages -k deadlock_probes
"""

import sys
from typing import Any

from harness import FULL, main, on_stacks
from scenarios import Scenario, ScenarioTest, families, scenarios_of
from stacks import TESTS, Stack


def test_of(scenario: Scenario) -> Any:
    @on_stacks(*scenario.stacks)
    def test(case: ScenarioTest, stack: Stack) -> None:
        case.assert_answer(scenario, case.start_scenario(scenario, stack).finish())

    return test


def left_to_replay(scenarios: list[Scenario]) -> list[Scenario]:
    """Those that have a saved recording, as long as another of the family gives the same kinds in a real job."""
    saved = {path.name.partition(".")[0] for path in (TESTS / "replay" / "recordings").iterdir()}
    run_anyway = {tuple(one.answer.kinds) for one in scenarios if one.name not in saved}
    return [one for one in scenarios if one.name in saved and tuple(one.answer.kinds) in run_anyway]


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in families():
        sys.exit(f"{__doc__}\nFAMILY is one of: {' '.join(families())}")
    if sys.argv[1] == "verbs":
        sys.exit("These scenarios need a virtual machine, in which test_verbs.py runs them.")
    family = scenarios_of(sys.argv.pop(1))
    tests = {f"test_{scenario.name}": test_of(scenario) for scenario in family}
    for scenario in left_to_replay(family) if not FULL and len(sys.argv) == 1 else []:
        del tests[f"test_{scenario.name}"]
    Scenarios = type("Scenarios", (ScenarioTest,), {"__module__": __name__, **tests})
    main()
