"""Snapshots too are offline, in a HOME of their own, and wait for nothing."""

from tests.support.driver import no_delays  # noqa: F401
from tests.support.isolation import path_without_agents, quiet_machine, scratch_home, utc  # noqa: F401
