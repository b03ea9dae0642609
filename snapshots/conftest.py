"""Snapshots too are offline, in a HOME of their own, and wait for nothing."""

from tests.conftest import quiet_machine, scratch_home, utc  # noqa: F401
from tests.tui.conftest import no_agents, no_delays  # noqa: F401
