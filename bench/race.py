"""Races Ulna against ONNX Runtime, OpenVINO and LiteRT, and prints the results as Markdown.

Run it through bench/run.sh, which builds and installs what it needs. It exits with status 1 if
Ulna's outputs are wrong.
"""

import argparse
import json
import os
import sys
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import bfloats
import catalog
import long_requests
import report
import sharing
import speed
import startup
import timing
import traffic
import ulna
from engines import ENGINES, Ulna
from streams import STREAMS, Stream

BUILD = Path(__file__).resolve().parents[1] / "build"
FIXED_SHAPE_PARTS = ("speed", "bf16", "startup", "threads")
DEFAULT_PARTS = (*FIXED_SHAPE_PARTS, "traffic", "lengths", "stops", "neighbours")
# Endurance is left out unless asked for, since it takes about half an hour.
PARTS = (*DEFAULT_PARTS, "endurance")

Models = Mapping[catalog.Benchmark, Path]
Results = dict[str, Any]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run.sh", description=__doc__)
    add = parser.add_argument
    add("--part", nargs="+", choices=PARTS, default=DEFAULT_PARTS, help="default: all but the last")
    add("--suite", nargs="+", choices=catalog.SUITES, default=catalog.SUITES, help="default: all")
    add("--model", nargs="+", default=["*"], help="names, or patterns like 'mobilenet*'")
    add("--stream", nargs="+", choices=STREAMS, default=STREAMS, help="default: all")
    add("--threads", nargs="+", type=int, default=[1, 2], help="default: 1 2")
    add("--quick", action="store_true", help="fewer and shorter measurements")
    add("--avx2", action="store_true", help="hold every engine to AVX2")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    add(
        "--exports",
        type=Path,
        default=BUILD / "bench/models",
        metavar="DIR",
        help="where exported and downloaded models are kept (default: build/bench/models)",
    )
    arguments = parser.parse_args()
    if min(arguments.threads) < 1:
        parser.error("--threads must be at least 1")
    names = [benchmark.name for benchmark in catalog.benchmarks()]
    for pattern in arguments.model:
        if not any(fnmatch(name, pattern) for name in names):
            parser.error(f"no model matches '{pattern}'; the models are {', '.join(names)}")
    arguments.effort = timing.QUICK if arguments.quick else timing.FULL
    return arguments


def restart_on_avx2() -> None:
    """Starts this program again with the wider instruction sets hidden, unless they are."""
    library = BUILD / "dev/bench/libhide_avx512.so"
    if os.environ.get("LD_PRELOAD") == library.name:
        return
    if not library.exists():
        sys.exit(f"--avx2 needs {library}, which bench/run.sh builds on x86-64")
    # LD_PRELOAD cannot hold a path with a space in it.
    search_path = [str(library.parent), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    os.environ.update(
        LD_LIBRARY_PATH=":".join(search_path), LD_PRELOAD=library.name, ULNA_CPU_ISA="avx2"
    )
    os.execv(sys.executable, sys.orig_argv)


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def show(paragraphs: Iterable[str]) -> None:
    for paragraph in paragraphs:
        print(paragraph, end="\n\n", flush=True)


def find_models(arguments: argparse.Namespace) -> Models:
    chosen = [
        benchmark
        for benchmark in catalog.benchmarks()
        if benchmark.suite in arguments.suite
        and any(fnmatch(benchmark.name, pattern) for pattern in arguments.model)
    ]
    models = catalog.locate(chosen, arguments.exports)
    if missing := [benchmark.file for benchmark in chosen if benchmark not in models]:
        show([f"Left out, as they are not in $ULNA_TEST_DATA/models: {', '.join(missing)}."])
    for benchmark, path in list(models.items()):
        if not benchmark.is_exported and (refusal := speed.refusal_by_own_runtime(path)):
            show([f"Left out, as its own runtime refuses it: {benchmark.file} ({refusal})."])
            del models[benchmark]
    if not models:
        sys.exit("There is no model to measure.")
    return models


def cpu_backend() -> ulna.BackendInfo:
    return next(backend for backend in ulna.devices() if backend.name == "cpu")


def describe_machine(arguments: argparse.Namespace) -> Results:
    cpu = cpu_backend()
    held = "every engine held to AVX2" if arguments.avx2 else f"Ulna on {cpu.instruction_set}"
    show([f"{cpu.device}, {len(os.sched_getaffinity(0))} cores, {held}."])
    return {"cpu": cpu.device, "instruction_set": cpu.instruction_set, "avx2": arguments.avx2}


def measure_speed(models: Models, arguments: argparse.Namespace) -> Results:
    engines = {name: make() for name, make in ENGINES.items()}
    versions = {name: engine.version for name, engine in engines.items()}
    show([", ".join(f"{name} {version}" for name, version in versions.items()) + "."])
    races = []
    for benchmark, path in models.items():
        for race in speed.race(benchmark, path, engines, arguments.threads, arguments.effort):
            progress(f"{race.model}, threads {race.threads}: {report.ratio(race.speedup)}")
            races.append(race)
    show(report.speed_sections(races))
    rows = [asdict(race) | {"speedup": race.speedup} for race in races]
    return {"versions": versions, "speed": rows}


def measure_bfloats(models: Models, arguments: argparse.Namespace) -> Results:
    if "bf16" not in cpu_backend().precisions:
        show(["The race in bfloat16 is left out, as this instruction set has none."])
        return {}
    rows: list[bfloats.BfloatRace] = []
    for path in (path for model, path in models.items() if model.suite in ("float", "other")):
        for threads in arguments.threads:
            if (row := bfloats.race(path, threads, arguments.effort)) is None:
                show([f"Left out in bfloat16, as OpenVINO refuses it: {path.name}."])
                break
            progress(f"{row.model}, bfloat16, threads {threads}: {report.ratio(row.speedup)}")
            rows.append(row)
    if rows:
        show(report.bfloat_section(rows))
    return {"bf16": [asdict(row) | {"speedup": row.speedup, "agrees": row.agrees} for row in rows]}


def measure_startup(models: Models, arguments: argparse.Namespace) -> Results:
    rows = []
    for path in models.values():
        progress(f"{path.stem}: starting up")
        [inputs] = catalog.make_inputs(path, count=1)
        rows += [startup.measure(path, inputs, n, arguments.effort) for n in arguments.threads]
    show(report.startup_section(rows))
    return {"startup": [asdict(row) for row in rows]}


def measure_threads(models: Models, arguments: argparse.Namespace) -> Results:
    rows = []
    for path in models.values():
        progress(f"{path.stem}: sharing cores")
        [inputs] = catalog.make_inputs(path, count=1)
        rows.append(sharing.measure(path, inputs, arguments.effort))
    show(report.threads_section(rows))
    return {"threads": [asdict(row) for row in rows]}


def find_streams(arguments: argparse.Namespace) -> dict[Stream, Path]:
    streams = [STREAMS[name] for name in arguments.stream]
    paths = catalog.export([stream.model for stream in streams], arguments.exports)
    return dict(zip(streams, paths, strict=True))


def measure_traffic(arguments: argparse.Namespace) -> Results:
    rows = []
    for stream, path in find_streams(arguments).items():
        for threads in arguments.threads:
            rows.append(traffic.race(stream, path, threads, passes=1 if arguments.quick else 3))
            progress(f"{stream.name}, threads {threads}: {report.ratio(rows[-1].speedup)}")
    show(report.traffic_section(rows))
    return {"traffic": [asdict(row) | {"speedup": row.speedup} for row in rows]}


def measure_endurance(arguments: argparse.Namespace) -> Results:
    count, threads = 1000 if arguments.quick else 10_000, max(arguments.threads)
    growths = {}
    for stream, path in find_streams(arguments).items():
        progress(f"{stream.name}: {count} requests")
        growths[stream.name] = traffic.growth(Ulna.name, stream, path, threads, count)
    show(report.endurance_section(growths))
    return {"endurance": growths}


def measure_lengths(arguments: argparse.Namespace) -> Results:
    progress("long sequences")
    rows = [
        long_requests.scaling(arguments.exports, threads, arguments.effort)
        for threads in arguments.threads
    ]
    show(report.lengths_section(rows))
    return {"lengths": [asdict(row) for row in rows]}


def measure_stops(arguments: argparse.Namespace) -> Results:
    progress("stopping long requests")
    cases = long_requests.cases(arguments.exports)
    rows = [long_requests.stopping(case, max(arguments.threads)) for case in cases]
    show(report.stops_section(rows))
    return {"stops": [asdict(row) for row in rows]}


def measure_neighbours(arguments: argparse.Namespace) -> Results:
    progress("short requests beside long ones")
    cases = long_requests.cases(arguments.exports)
    rows = [long_requests.neighbours(case, arguments.effort) for case in cases]
    show(report.neighbours_section(rows))
    return {"neighbours": [asdict(row) for row in rows]}


OPEN_SHAPE_PARTS = {
    "traffic": measure_traffic,
    "lengths": measure_lengths,
    "stops": measure_stops,
    "neighbours": measure_neighbours,
    "endurance": measure_endurance,
}


def main() -> None:
    arguments = parse_arguments()
    if arguments.avx2:
        restart_on_avx2()
    results = describe_machine(arguments)
    models = find_models(arguments) if set(arguments.part) & set(FIXED_SHAPE_PARTS) else {}
    if arguments.json and arguments.json.exists():
        for path in [*models.values(), *arguments.exports.glob("*.onnx")]:
            if path.samefile(arguments.json):
                sys.exit(f"--json would write over the model {path}.")
    if "speed" in arguments.part:
        results |= measure_speed(models, arguments)
    if "bf16" in arguments.part:
        results |= measure_bfloats(models, arguments)
    if "startup" in arguments.part:
        results |= measure_startup(models, arguments)
    if "threads" in arguments.part:
        results |= measure_threads(models, arguments)
    for part, measure in OPEN_SHAPE_PARTS.items():
        if part in arguments.part:
            results |= measure(arguments)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2) + "\n")
    wrong = {row["model"] for row in results.get("speed", []) if not row["ulna"]["is_exact"]}
    wrong |= {row["model"] for row in results.get("bf16", []) if not row["agrees"]}
    wrong |= {row["stream"] for row in results.get("traffic", []) if not row["agrees"]}
    if wrong:
        sys.exit(f"Ulna's outputs are wrong for {', '.join(sorted(wrong))}.")


if __name__ == "__main__":
    main()
