"""run_scenarios.py FAMILY [UNITTEST_OPTION]...: runs the scenarios in tests/programs/FAMILY/answers.py.

    python3 tests/e2e/run_scenarios.py messages -k deadlock_probes
"""

import sys
from typing import Any

from harness import main, on_stacks
from scenarios import Scenario, ScenarioTest, families, scenarios_of
from stacks import Stack


def test_of(scenario: Scenario) -> Any:
    @on_stacks(*scenario.stacks)
    def test(case: ScenarioTest, stack: Stack) -> None:
        case.assert_answer(scenario, case.start_scenario(scenario, stack).finish())

    return test


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in families():
        sys.exit(f"{__doc__}\nFAMILY is one of: {' '.join(families())}")
    if sys.argv[1] == "verbs":
        sys.exit("These scenarios need a virtual machine, in which test_verbs.py runs them.")
    tests = {f"test_{scenario.name}": test_of(scenario) for scenario in scenarios_of(sys.argv.pop(1))}
    Scenarios = type("Scenarios", (ScenarioTest,), {"__module__": __name__, **tests})
    main()
