"""How much `prune --budget` shrinks real sessions, and how much of what was needed it keeps.

    python benchmarks/retention.py JUDGE SESSION...

JUDGE is the independent checker, judge.py, which shares no code with recall-tui. It cuts each pi
or Claude Code session mid-task, has it pruned, and looks for what the agent went on to use.
"""

import argparse
import json
import shlex
import subprocess
import sys

# For each budget: how many times smaller, and the shares of terms and of requests kept.
TARGETS = {"10%": (8, 0.85, 0.95)}
MEASURES = ("smaller", "terms_kept", "asks_kept")


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("judge")
    parser.add_argument("sessions", nargs="+")
    given = parser.parse_args()
    missed = False
    for budget, targets in TARGETS.items():
        prune = [sys.executable, "-m", "recall_tui", "prune", "{}", "--budget", budget, "--write"]
        judge = [sys.executable, "-B", given.judge, "retention", *given.sessions]
        done = subprocess.run([*judge, "--run", shlex.join(prune)], capture_output=True, text=True)
        if done.returncode:
            sys.exit(done.stderr)
        score = json.loads(done.stdout)
        met = all(score[name] >= least for name, least in zip(MEASURES, targets, strict=True))
        met = met and not score["new_faults"]
        print(f"--budget {budget:3}  {'met' if met else 'MISSED'}  {score}")
        missed |= not met
    sys.exit(missed)


if __name__ == "__main__":
    main()
