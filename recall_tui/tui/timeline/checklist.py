"""A proposal as the person goes through it: which rows are ticked, and whose each summary is."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Literal

from recall_tui.pruning.policy.proposals import Proposal, ProposedChange, reworded
from recall_tui.pruning.summary.summariser import Summary
from recall_tui.store.settings import Writer

Author = Writer | Literal["person"]


class Checklist:
    def __init__(self, proposal: Proposal, protected: Sequence[ProposedChange]) -> None:
        """The `protected` rows come first, unticked."""
        self.proposal = proposal
        self.rows = [*protected, *proposal.rows]
        self._protected = {row.target for row in protected}
        self._unticked = set(self._protected)
        self._authors: dict[str, Author] = {}  # "digest" here means that a model gave no summary
        self.notices: dict[str, str] = {}  # why a model's summary, or some of it, was not used

    @property
    def ticked(self) -> list[ProposedChange]:
        return list(filter(self.is_ticked, self.rows))

    @property
    def blocks(self) -> list[ProposedChange]:
        return [row for row in self.ticked if row.action == "compress"]

    @property
    def unwritten(self) -> list[str]:
        """The ticked blocks that no model has been asked for, and that the person has left."""
        return [row.target for row in self.blocks if row.target not in self._authors]

    @property
    def edits(self) -> dict[str, str]:
        return {row.target: row.text for row in self.rows if self.author(row) == "person"}

    @property
    def is_untouched(self) -> bool:
        return self._unticked == self._protected and not self._authors

    def is_ticked(self, row: ProposedChange) -> bool:
        return row.target not in self._unticked

    def author(self, row: ProposedChange) -> Author:
        return self._authors.get(row.target, "digest")

    def tick(self, row: ProposedChange) -> None:
        self._unticked ^= {row.target}

    def tick_all(self) -> None:
        """All or, if all are ticked, none. A protected row has to be ticked by itself."""
        some_unticked = self._unticked - self._protected
        self._unticked = set(self._protected if some_unticked else (r.target for r in self.rows))

    def edit(self, summaries: Mapping[str, str]) -> None:
        self._reword(summaries, by_hand=True)
        self._authors |= dict.fromkeys(summaries, "person")

    def take_in(self, asked: Iterable[str], summaries: Mapping[str, Summary]) -> None:
        """Where the model gave none, a row keeps the text that it has."""
        written = {target: one for target, one in summaries.items() if one.by != "digest"}
        self._reword({target: one.text for target, one in written.items()})
        for target in asked:
            self._authors.setdefault(target, "digest")
        self.notices |= {target: one.notice for target, one in summaries.items()}
        self._authors |= {target: one.by for target, one in written.items()}

    def reset(self, targets: Iterable[str]) -> None:
        """Give these rows their digests again."""
        digests = {row.target: row.text for row in self.proposal.rows}
        for target in digests.keys() & targets:
            self._reword({target: digests[target]})
            self._authors.pop(target, None)

    def forget_models(self) -> None:
        self.reset([target for target, author in self._authors.items() if author != "person"])

    def reprice(self, priced: Iterable[ProposedChange]) -> None:
        savings = {row.target: row.saving for row in priced}
        self.rows = [replace(row, saving=savings.get(row.target, row.saving)) for row in self.rows]

    def _reword(self, summaries: Mapping[str, str], by_hand: bool = False) -> None:
        self.notices = {key: said for key, said in self.notices.items() if key not in summaries}
        self.rows = [
            reworded(row, summaries[row.target], by_hand) if row.target in summaries else row
            for row in self.rows
        ]
