"""Races Ulna against ONNX Runtime, OpenVINO and LiteRT, and prints the results as Markdown.

Run it through bench/run.sh, which builds and installs what it needs. It exits with status 1 if
Ulna's outputs are wrong.
"""

import argparse
import json
import multiprocessing
import os
import sys
from collections.abc import Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import catalog
import report
import shapes
import sharing
import speed
import startup
import timing
import ulna
from engines import ENGINES

BUILD = Path(__file__).resolve().parents[1] / "build"
PARTS = ("speed", "startup", "threads", "shapes")

Models = Mapping[catalog.Benchmark, Path]
Results = dict[str, Any]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run.sh", description=__doc__)
    add = parser.add_argument
    add("--part", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    add("--suite", nargs="+", choices=catalog.SUITES, default=catalog.SUITES, help="default: all")
    add("--model", nargs="+", default=["*"], help="names, or patterns like 'mobilenet*'")
    add("--threads", nargs="+", type=int, default=[1, 2], help="default: 1 2")
    add("--quick", action="store_true", help="fewer and shorter bursts")
    add("--avx2", action="store_true", help="hold every engine to AVX2")
    add("--json", type=Path, metavar="FILE", help="also write the results here")
    add(
        "--exports",
        type=Path,
        default=BUILD / "bench/models",
        metavar="DIR",
        help="where the exported models are kept (default: build/bench/models)",
    )
    arguments = parser.parse_args()
    if min(arguments.threads) < 1:
        parser.error("--threads must be at least 1")
    names = [benchmark.name for benchmark in catalog.BENCHMARKS]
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
        for benchmark in catalog.BENCHMARKS
        if benchmark.suite in arguments.suite
        and any(fnmatch(benchmark.name, pattern) for pattern in arguments.model)
    ]
    models = catalog.locate(chosen, arguments.exports)
    if missing := [benchmark.file for benchmark in chosen if benchmark not in models]:
        show([f"Left out, as they are not in $ULNA_TEST_DATA/models: {', '.join(missing)}."])
    if not models:
        sys.exit("There is no model to measure.")
    return models


def describe_machine(arguments: argparse.Namespace) -> Results:
    cpu = next(backend for backend in ulna.devices() if backend.name == "cpu")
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


def measure_shapes(arguments: argparse.Namespace) -> Results:
    encoder, classifier = catalog.export([shapes.ENCODER, shapes.CLASSIFIER], arguments.exports)
    progress("changing shapes")
    planning = shapes.planning_cost(encoder)
    # In this process, growth could hide in memory that earlier work has freed.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
        growth = fresh_process.submit(shapes.memory_growth, classifier).result()
    show(report.shapes_section(planning, growth))
    return {"planning": asdict(planning), "resident_mb_by_sizes_seen": growth}


def main() -> None:
    arguments = parse_arguments()
    if arguments.avx2:
        restart_on_avx2()
    results = describe_machine(arguments)
    models = find_models(arguments) if set(arguments.part) - {"shapes"} else {}
    if arguments.json and arguments.json.exists():
        for path in [*models.values(), *arguments.exports.glob("*.onnx")]:
            if path.samefile(arguments.json):
                sys.exit(f"--json would write over the model {path}.")
    if "speed" in arguments.part:
        results |= measure_speed(models, arguments)
    if "startup" in arguments.part:
        results |= measure_startup(models, arguments)
    if "threads" in arguments.part:
        results |= measure_threads(models, arguments)
    if "shapes" in arguments.part:
        results |= measure_shapes(arguments)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2) + "\n")
    if wrong := {row["model"] for row in results.get("speed", []) if not row["ulna"]["is_exact"]}:
        sys.exit(f"Ulna's outputs are wrong for {', '.join(sorted(wrong))}.")


if __name__ == "__main__":
    main()
