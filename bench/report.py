"""The results as Markdown."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import geometric_mean

from catalog import SUITES
from shapes import Planning
from sharing import Sharing
from speed import Race
from startup import Startup


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The first column is set to the left and the others to the right."""
    lines = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])

    def pad(line: Sequence[str]) -> str:
        cells = [line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]
        return f"| {' | '.join(cells)} |"

    return "\n".join(map(pad, lines))


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def ratio(value: float) -> str:
    return f"{value:.2f}x"


def race_row(race: Race, peer_names: Sequence[str], has_inexact: bool) -> list[object]:
    exact = {name: figure(peer.ms) for name, peer in race.peers.items() if peer.is_exact}
    inexact = [f"{name} {figure(race.peers[name].ms)}" for name in race.peers if name not in exact]
    return [
        race.model,
        race.threads,
        figure(race.ulna.ms),
        *(exact.get(name, "refused" if name in race.refusals else "") for name in peer_names),
        *([", ".join(inexact)] if has_inexact else []),
        ratio(race.speedup) if race.ulna.is_exact else f"WRONG (error {race.ulna.error:.2g})",
    ]


def suite_section(title: str, races: Sequence[Race]) -> Iterator[str]:
    peers = [item for race in races for item in race.peers.items()]
    names = sorted({name for name, peer in peers if peer.is_exact})
    has_inexact = not all(peer.is_exact for _, peer in peers)
    header = ["Model", "Threads", "Ulna", *names, *(["Inexact"] if has_inexact else []), "Speed"]
    yield f"## {title}"
    yield "Times in ms. Speed is the fastest exact peer's time over Ulna's."
    yield table(header, (race_row(race, names, has_inexact) for race in races))
    if all(race.ulna.is_exact for race in races):
        speedups = [race.speedup for race in races]
        mean = geometric_mean(speedups)
        yield f"Geometric mean **{ratio(mean)}**, lowest {ratio(min(speedups))}."


def speed_sections(races: Sequence[Race]) -> Iterator[str]:
    for suite, title in SUITES.items():
        if members := [race for race in races if race.suite == suite]:
            yield from suite_section(title, members)


def startup_section(startups: Sequence[Startup]) -> Iterator[str]:
    header = ["Model", "Threads", "Peer", "Ulna ms", "Peer ms", "Speed"]
    header += ["Ulna MB", "Peer MB", "Memory"]
    rows = [
        [
            *(row.model, row.threads, row.peer_name),
            *(figure(row.ulna.ms), figure(row.peer.ms), ratio(row.speedup)),
            *(figure(row.ulna.peak_mb), figure(row.peer.peak_mb), ratio(row.memory_ratio)),
        ]
        for row in startups
    ]
    speed = geometric_mean(row.speedup for row in startups)
    memory = geometric_mean(row.memory_ratio for row in startups)
    yield "## File to first result, and peak memory"
    yield table(header, rows)
    yield f"Geometric means: **{ratio(speed)}** the speed, in **{ratio(memory)}** the memory."


def threads_section(rows: Sequence[Sharing]) -> Iterator[str]:
    yield "## Threads"
    yield "Ulna's time on two threads over its time on one, and the load of an idle session."
    yield table(
        ["Model", "ms on one", "Quiet", "One core taken", "Idle"],
        (
            [
                row.model,
                figure(row.one_thread_ms),
                ratio(row.quiet),
                ratio(row.crowded),
                f"{row.idle_load:.1%}",
            ]
            for row in rows
        ),
    )


def shapes_section(planning: Planning, growth: Mapping[int, float]) -> Iterator[str]:
    planning_ms, run_ms = planning.ms_per_new_length, planning.ms_per_128_token_run
    yield "## Changing shapes"
    yield (
        f"Planning MiniLM-L6 for a new length takes {figure(planning_ms)} ms, which is "
        f"**{planning_ms / run_ms:.1%}** of a 128-token run on one thread ({figure(run_ms)} ms)."
    )
    yield "Resident memory of MobileNetV2 as it meets distinct picture sizes:"
    yield table(["Sizes", *map(str, growth)], [["MB", *map(figure, growth.values())]])
