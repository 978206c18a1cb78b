"""What a session knows of its teammates, their messages and the worktrees."""

from collections import Counter
from dataclasses import dataclass, field

from athlete.journal.events import (
    Ended,
    Event,
    Merging,
    MessageRelayed,
    MessageWritten,
    PlanProposed,
    Rewound,
    TeammateAdded,
    TeammateRemoved,
    TreeMade,
)


@dataclass
class TeamState:
    """A session's teammates, the messages within its team, and its worktrees, as the events have left them."""

    members: dict[str, TeammateAdded] = field(default_factory=dict)
    mail: list[MessageWritten] = field(default_factory=list)
    relayed: int = 0
    """How much of the mail has been passed on."""
    copied: Counter[str] = field(default_factory=Counter)
    """How many messages have been taken over from each worker's own journal."""
    proposing: dict[str, float] = field(default_factory=dict)
    """Teammates that wait for the lead to review their plan, and since when."""
    trees: dict[str, TreeMade] = field(default_factory=dict)
    merging: dict[str, str] = field(default_factory=dict)
    """A snapshot from just before each merge."""

    def apply(self, event: Event) -> None:
        """Take in the next event."""
        match event:
            case TeammateAdded(name):
                self.members[name] = event
            case TeammateRemoved(name):
                self.members.pop(name, None)
                self.proposing.pop(name, None)
            case MessageWritten():
                self.mail.append(event)
                self.copied[event.source] += 1
            case MessageRelayed():
                self.proposing.pop(self.mail[self.relayed].to, None)
                self.relayed += 1
            case PlanProposed(worker, _, at):
                self.proposing[worker] = at
            case Ended() | Rewound():  # what was under way must not start a teammate in the next task
                self.relayed = len(self.mail)
                self.proposing.clear()
            case TreeMade(name):
                self.trees[name] = event
            case Merging(tree, snapshot):
                self.merging[tree] = snapshot
