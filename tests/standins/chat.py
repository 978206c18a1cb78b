"""What a user sees of any chat service."""

from dataclasses import dataclass, field

from tests.standins.server import Server, until


@dataclass
class Bubble:
    user: int
    text: str
    files: dict = field(default_factory=dict)
    entities: list = field(default_factory=list)
    buttons: dict = field(default_factory=dict)
    id: int = 0


class Chat(Server):
    def __init__(self):
        super().__init__()
        self.bubbles = []
        self.refused = []
        self.down = False
        """Sends fail, as in an outage."""
        self.stuck = set()
        """Users to whom sends fail."""
        self.polls = self.downloads = 0

    def shown(self, text=""):
        return [bubble for bubble in self.bubbles if text in bubble.text]

    async def sees(self, text):
        return (await until(lambda: self.shown(text)))[0]

    @property
    def files(self):
        return {name: data for bubble in self.bubbles for name, data in bubble.files.items()}
