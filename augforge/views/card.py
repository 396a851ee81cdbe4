"""A run's verdicts, in its dataset card."""

from augforge.engine.card import read_card, with_facts, write_card
from augforge.engine.card_facts import stored_facts
from augforge.engine.run import StoredRun
from augforge.evaluation.results import verdict_summary


def verdicts_of(run: StoredRun) -> list[str]:
    results = run.results("verdict").items()
    summaries = (
        (name, each["subject"], (line.rstrip(".") for line in verdict_summary(each))) for name, each in results
    )
    return [f"The {subject} ({name}): {'. '.join(lines)}." for name, subject, lines in summaries]


def update_card(run: StoredRun) -> None:
    path, verdicts = run.path / "dataset" / "README.md", verdicts_of(run)
    if verdicts and (card := read_card(path)):
        write_card(path, with_facts(card, stored_facts(run.manifest, path.parent, verdicts)))
