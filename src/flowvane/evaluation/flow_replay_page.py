"""The figures of a replay of flow logs, laid out for the terminal and the report."""

from datetime import date

from flowvane.evaluation.incident_measures import Figures
from flowvane.outputs.page import Grid, Picture, Section, Text, Tiles
from flowvane.text import count

_CONTROLS = {"frozen": "Frozen", "random": "Random questions", "all_labels": "All labels"}
_COUNTS = {
    "false": "False incidents",
    "false_new": "Newly listed",
    "false_waiting": "Left waiting",
    "unlabelled": "Unlabelled",
    "attacks_listed": "Attacks listed",
    "questions": "Questions",
    "drifts": "Drifts",
}
_LEGEND = (
    "A false incident is a listed one whose flows are labelled normal. Each counts once in a row "
    "of a table. Those left waiting are still listed after the row's last answers."
)
#: The report shows this many of the false incidents that are left waiting, the worst first.
_MOST_WAITING = 30


def headline(figures: Figures) -> str:
    delay = figures["answer_delay"]
    return (
        f"Replayed {count(figures['flows'], 'flow')} of {count(len(figures['days']), 'day')}: "
        f"{figures['attacks_listed']:,} of {count(len(figures['attacks']), 'attack')} listed and "
        f"{count(figures['false_waiting'], 'false incident')} left waiting, after "
        f"{count(figures['questions'], 'question')}"
        + (f", each answered {count(delay, 'day')} later" if delay else "")
    )


def sections(figures: Figures) -> list[Section]:
    """What the terminal shows."""
    changes = [
        [each["time"][:16].replace("T", " "), each["summary"]] for each in figures["changes"]
    ]
    return [
        Section("Overall", [_overall(figures), Text(_LEGEND)]),
        Section("Attacks", [_attacks(figures) if figures["attacks"] else Text("None.")]),
        Section("Weeks", [_periods("Week from", figures["weeks"])]),
        Section("Days", [_periods("Day", figures["days"])]),
        Section("Drifts", [Grid(["Time (UTC)", "What"], changes, 2) if changes else Text("None.")]),
    ]


def report(figures: Figures) -> list[Section]:
    rows = [[each["kind"], each["summary"]] for each in figures["left_waiting"][:_MOST_WAITING]]
    waiting = Grid(["Kind", "What"], rows, 2) if rows else Text("None.")
    return [
        _opening(figures),
        _pictures(figures),
        *sections(figures),
        Section("The worst false incidents left waiting", [waiting]),
    ]


def _opening(figures: Figures) -> Section:
    frozen, last_week = figures["controls"].get("frozen"), figures["weeks"][-1]
    against = f"frozen: {frozen['weeks'][-1]['false']:,}" if frozen else "each counted once"
    lost = sum(bool(attack["lost_on"]) for attack in figures["attacks"])
    tiles = [
        ("False incidents, last week", f"{last_week['false']:,}", against),
        ("Left waiting", f"{figures['false_waiting']:,}", "after the last answers"),
        (
            "Attacks listed",
            f"{figures['attacks_listed']:,} of {len(figures['attacks']):,}",
            f"{lost:,} later left the list",
        ),
        ("Questions", f"{figures['questions']:,}", f"up to {figures['questions_a_day']:,} a day"),
    ]
    return Section("", [Tiles(tiles), *(Text(text, warning=True) for text in figures["warnings"])])


def _pictures(figures: Figures) -> Section:
    from flowvane.outputs.figures import lines

    def number(day: str) -> int:
        return (date.fromisoformat(day[:10]) - date.fromisoformat(figures["first_day"])).days + 1

    days = [number(day["first_day"]) for day in figures["days"]]
    marks = [number(change["time"]) for change in figures["changes"]]

    def chart(key: str, caption: str) -> Picture:
        series = {
            name: (days, [day[key] for day in run["days"]]) for name, run in _runs(figures).items()
        }
        return lines(series, "Day", _COUNTS[key], caption, marks=marks, wide=True, counts=True)

    if len(days) == 1:
        return Section("Over time", [Text("There is only one day.")])
    false = chart("false", "False incidents on each day's list; a dotted line is a drift")
    return Section("Over time", [false, chart("attacks_listed", "Attacks on each day's list")])


def _runs(figures: Figures) -> dict[str, Figures]:
    controls = {_CONTROLS[name]: run for name, run in figures["controls"].items()}
    return {"Chosen questions": figures, **controls}


def _overall(figures: Figures) -> Grid:
    header = ["Run", "Questions", "False incidents", "In the last week", "Left waiting"]
    rows = []
    for name, run in _runs(figures).items():
        false = run["false"], run["weeks"][-1]["false"], run["false_waiting"]
        lost = [] if run["lost_to_learning"] is None else [len(run["lost_to_learning"])]
        numbers = run["questions"], *false, run["attacks_listed"], *lost
        rows.append([name, *(f"{number:,}" for number in numbers)])
    return Grid(
        [*header, "Attacks listed", *["Lost to learning"] * bool(figures["controls"])], rows
    )


def _attacks(figures: Figures) -> Grid:
    rows = [
        [
            *(attack[key] for key in ("name", "first_day", "last_day")),
            attack["first_listed"] or "never",
            attack["kind"] or "",
            attack["lost_on"] or "",
            f"{attack['flows']:,}",
        ]
        for attack in figures["attacks"]
    ]
    return Grid(
        ["Attack", "Began", "Ended", "First listed", "As", "Left the list", "Flows"], rows, 6
    )


def _periods(title: str, periods: list[Figures]) -> Grid:
    rows = [[each["first_day"], *(f"{each[key]:,}" for key in _COUNTS)] for each in periods]
    return Grid([title, *_COUNTS.values()], rows)
