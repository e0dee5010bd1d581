"""Pieces that several test files share."""


def app(cost, extra="", answer="$((ARBOR_SEED % 1000))"):
    """A new src/app.sh for the `simple` repository."""
    return {"src/app.sh": f"cost={cost}\nanswer={answer}\n{extra}\n"}


def lines_in(path):
    return path.read_text().splitlines() if path.exists() else []
