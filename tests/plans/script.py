"""Scripts for a lead and its workers on one model."""

from tests.standins.model import call


def step(name, *needs, **fields):
    return {"id": name, "text": f"Step {name}.", "worker": "teammate", "needs": needs, "files": [name]} | fields


def plan(*steps):
    return call("todo_write", items=steps)


def write(path, content="x"):
    return call("write_file", path=path, content=content)


def opening(asked):
    return asked.messages[1]["content"]


def cast(lead, **workers):
    """One move for the model. A worker whose request opens with `Step NAME.` follows its own script, or writes NAME."""

    def move(asked):
        name = opening(asked).removeprefix("Step ").partition(".")[0] if opening(asked).startswith("Step ") else None
        moves = workers.get(name, [write(name), f"Wrote {name}."]) if name else lead
        chosen = moves[min(asked.step, len(moves) - 1)]
        return chosen(asked) if callable(chosen) else chosen

    return move


def of_lead(model):
    return [asked for asked in model.asked if not opening(asked).startswith("Step ")]


def files(folder):
    return {file.name: file.read_text() for file in folder.iterdir() if file.is_file()}
