"""The results as Markdown."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import geometric_mean

from bfloats import BfloatRace
from catalog import SUITES
from long_requests import LENGTHS, Neighbours, Scaling, Stopping
from sharing import Sharing
from speed import Race
from startup import Startup
from traffic import Traffic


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


def summary(speedups: Sequence[float]) -> str:
    return f"Geometric mean **{ratio(geometric_mean(speedups))}**, lowest {ratio(min(speedups))}."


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
        yield summary([race.speedup for race in races])


def speed_sections(races: Sequence[Race]) -> Iterator[str]:
    for suite, title in SUITES.items():
        if members := [race for race in races if race.suite == suite]:
            yield from suite_section(title, members)
    if len({race.suite for race in races}) > 1 and all(race.ulna.is_exact for race in races):
        yield f"## All {len({race.model for race in races})} models"
        yield summary([race.speedup for race in races])


def bfloat_section(races: Sequence[BfloatRace]) -> Iterator[str]:
    header = ["Model", "Threads", "Ulna ms", "OpenVINO ms", "Speed", "Ulna's error", "OpenVINO's"]
    rows = [
        [
            *(race.model, race.threads, figure(race.ulna_ms), figure(race.peer_ms)),
            *(ratio(race.speedup), f"{race.ulna_error:.1e}", f"{race.peer_error:.1e}"),
        ]
        for race in races
    ]
    yield "## bfloat16"
    yield table(header, rows)
    yield summary([race.speedup for race in races])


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
    memory = geometric_mean(row.memory_ratio for row in startups)
    yield "## File to first result, and peak memory"
    yield table(header, rows)
    yield f"{summary([row.speedup for row in startups])} Memory: **{ratio(memory)}**."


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


def traffic_section(races: Sequence[Traffic]) -> Iterator[str]:
    header = ["Stream", "Threads", "Ulna ms", "Peer ms", "Speed", "Ulna MB", "Peer MB", "Memory"]
    rows = [
        [
            *(race.stream, race.threads, figure(race.ulna.ms), figure(race.peer.ms)),
            ratio(race.speedup) if race.agrees else f"WRONG (error {race.error:.2g})",
            *(figure(race.ulna.growth_mb), figure(race.peer.growth_mb), ratio(race.memory_ratio)),
        ]
        for race in races
    ]
    yield "## Every request a new shape"
    yield "The mean time of a request, and the growth in resident memory. The peer is ONNX Runtime."
    yield table(header, rows)
    if all(race.agrees for race in races):
        memory = max(race.memory_ratio for race in races)
        yield f"{summary([race.speedup for race in races])} Memory: at most {ratio(memory)}."


def endurance_section(growths: Mapping[str, Mapping[int, float]]) -> Iterator[str]:
    counts = next(iter(growths.values()))
    yield "## Memory over many requests"
    yield "Ulna's growth in resident memory, in MB, after that many requests."
    rows = ([name, *map(figure, growth.values())] for name, growth in growths.items())
    yield table(["Stream", *map(str, counts)], rows)


def lengths_section(scalings: Sequence[Scaling]) -> Iterator[str]:
    steps = [f"{length:,}" for length in LENGTHS]
    header = ["Engine", "Threads", *(f"ms at {n}" for n in steps), "Time"]
    header += [*(f"MB at {n}" for n in steps), "Memory"]
    rows = [
        [
            *(name, scaling.threads),
            *(figure(short.ms), figure(long.ms), ratio(long.ms / short.ms)),
            *(figure(short.peak_mb), figure(long.peak_mb), ratio(long.peak_mb / short.peak_mb)),
        ]
        for scaling in scalings
        for name, (short, long) in scaling.costs.items()
    ]
    yield "## Long sequences"
    yield "A bidirectional LSTM, from the file to the result of that many steps."
    yield table(header, rows)


def stops_section(rows: Sequence[Stopping]) -> Iterator[str]:
    yield "## Stopping"
    yield "The longest wait, in ms, from a stop or Ctrl-C until the request has ended."
    yield table(
        ["Request", "Left to run", "Its longest step", "Stop", "Ctrl-C"],
        (
            [row.case, *map(figure, [row.whole_ms, row.step_ms, row.stop_ms, row.ctrl_c_ms])]
            for row in rows
        ),
    )


def neighbours_section(rows: Sequence[Neighbours]) -> Iterator[str]:
    yield "## A short request beside a long one"
    yield "The short request's time in ms, on the same session, with a thread for each."
    yield table(
        ["Long request", "Alone", "Beside", "Slowest beside", "Beside over alone"],
        (
            [
                row.case,
                *map(figure, [row.alone_ms, row.beside_ms, row.slowest_ms]),
                ratio(row.beside_ms / row.alone_ms),
            ]
            for row in rows
        ),
    )
