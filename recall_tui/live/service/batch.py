"""Has a model write the batch that is due in a session. Prints a notice, if there is one.

An extension starts this, so that the keys which the model needs never reach the service.
"""

import sys
from pathlib import Path

from recall_tui.live.error_log import explain
from recall_tui.live.proxy.batches import Batches
from recall_tui.session.loader import open_at
from recall_tui.store.settings import load_settings


def main() -> None:
    try:
        with open_at(Path(sys.argv[1]), load_settings()) as session:
            print(Batches(session).write_now())
    except Exception as error:
        print(f"could not write a batch: {explain(error)}")


if __name__ == "__main__":
    main()
