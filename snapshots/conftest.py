"""Snapshots too are offline, in a HOME of their own, and wait for nothing."""

from tests.conftest import path_without_agents, quiet_machine, scratch_home, utc  # noqa: F401
from tests.tui.conftest import no_delays  # noqa: F401
