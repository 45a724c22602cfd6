"""Where the sources and their `dev` build are."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build/dev"
