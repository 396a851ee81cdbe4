"""The run folder: who may write to it, and how a dataset appears in it whole."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from augforge.data.lock import lock_within
from augforge.data.names import safe_names
from augforge.data.tree import RUN_MARK
from augforge.engine.card import MARK, is_report, read_card, with_facts, with_files, write_card
from augforge.engine.card_facts import stored_facts
from augforge.engine.fit_folder import NAME_DIGITS, is_intact
from augforge.engine.table import FORMAT_VERSION
from augforge.errors import UserError
from augforge.storage import atomic_write, link_or_copy, remove, remove_partials, write_json

REPORT, PREVIEW = "report.html", "preview.png"
SHARD_NAME = re.compile(r"((frames-)?(train|validation|test)|sources|footage|proposals)-[0-9a-f]{32}\.parquet")


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """`run.json`, if augforge wrote it."""
    try:
        manifest = json.loads((folder / "run.json").read_bytes())
    except OSError, ValueError:
        return None
    if not isinstance(manifest, dict) or "augforge" not in manifest.get("versions", ()):
        return None
    if manifest["format_version"] > FORMAT_VERSION:
        raise UserError(f"{folder} was made by augforge {manifest['versions']['augforge']}. Upgrade to open it.")
    return manifest


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.dataset = path / "dataset"
        self.fits = path / "fits"
        self.private = path / RUN_MARK
        self.shards = self.private / "shards"
        self.cluster = self.private / "cluster"  # what a cluster's nodes share in place of a cache

    def refuse_foreign_files(self) -> None:
        """The names that a run needs must be free, or ours. `--overwrite` does not change that."""
        if self.path.exists() and not self.path.is_dir():
            raise UserError(f"{self.path} is a file. Give --out a folder.")
        known = read_manifest(self.path) is not None
        readme = self.dataset / "README.md"
        carded = readme.is_file() and MARK.encode() in readme.read_bytes()
        reported = is_report(self.path / REPORT)
        names = {"run.json": known, "checks.json": known, "dataset": known or carded, REPORT: reported}
        for name, ours in names.items():
            path = self.path / name
            if path.is_symlink() or (path.exists() and not ours):
                raise UserError(f"{path} was not made by augforge. Move it, or choose another --out.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        with lock_within(self.private, "--out"):
            for folder in (self.path, self.dataset, self.fits, self.path / "checks", *self.path.glob("checks/[!.]*/")):
                remove_partials(folder)
            yield
            shutil.rmtree(self.cluster, ignore_errors=True)  # after a failure it stays, for its checkpoints

    def refuse_other_run(self, origin: Mapping[str, Any]) -> None:
        """An edited recipe may replace its own run; another recipe, or other data, may not."""
        if not (manifest := read_manifest(self.path)):
            return
        for what, keys in (("another recipe", ("recipe_file", "recipe")), ("other data", ("data_path", "data"))):
            if not any(origin[key] and origin[key] == manifest["fingerprints"][key] for key in keys):
                raise UserError(
                    f"{self.path} holds a run of {what} ({manifest['name']} on {manifest['source']['name']}). "
                    "Choose another --out, or replace it with --overwrite."
                )

    def relative(self, path: Path) -> str:
        """A path as seen from here, which stays true when a whole project is moved."""
        path, here = path.resolve(), self.path.resolve()
        return Path(os.path.relpath(path, here)).as_posix() if path.drive == here.drive else str(path)

    def _published_shards(self) -> list[Path]:
        return [*self.dataset.glob("data/*.parquet"), *self.path.glob("sources/*.parquet")]

    def shard_names(self) -> set[str]:
        """Of the last dataset, and of an unfinished one."""
        return {path.name for path in (*self._published_shards(), *self.shards.glob("*.parquet"))}

    def adopt_shards(self) -> None:
        """Make the last dataset's files available for reuse, without disturbing it."""
        self.shards.mkdir(exist_ok=True)
        for path in self._published_shards():
            if SHARD_NAME.fullmatch(path.name) and not (self.shards / path.name).exists():
                link_or_copy(path, self.shards / path.name)

    def keep_fit(self, plugin: str, fit: Path, content: str) -> str:
        """A copy that outlives the cache. Earlier ones stay, as another recipe's `weights:` may name them."""
        kept = self.fits / f"{safe_names([plugin])[0]}-{content[:NAME_DIGITS]}"
        if not is_intact(kept):
            remove(kept)
            kept.parent.mkdir(exist_ok=True)
            with atomic_write(kept) as partial:
                shutil.copytree(fit, partial)
        return kept.relative_to(self.path).as_posix()

    def publish(self, manifest: dict[str, Any]) -> None:
        """Swap in the dataset that the manifest lists."""
        staging, old = self.private / "staging", self.private / "old"
        # After a kill between the two renames below, `old` still holds the user's own files.
        current = self.dataset if self.dataset.exists() else old
        shutil.rmtree(staging, ignore_errors=True)
        if current.exists():

            def ours(folder: str, names: list[str]) -> list[str]:
                return [name for name in names if (Path(folder) == current / "data" and SHARD_NAME.fullmatch(name))]

            shutil.copytree(current, staging, symlinks=True, ignore=ours, copy_function=link_or_copy)
        (staging / "data").mkdir(parents=True, exist_ok=True)
        for name in (Path(file).name for files in manifest["files"].values() for file in files):
            link_or_copy(self.shards / name, staging / "data" / name)
        beside = chain(manifest["source_files"], *manifest["review_files"].values())
        sources = {self.path / file for file in beside if file.startswith("sources/")}
        for path in sources:
            path.parent.mkdir(exist_ok=True)
            path.unlink(missing_ok=True)
            link_or_copy(self.shards / path.name, path)
        earlier = read_manifest(self.path)
        same = earlier and earlier["fingerprints"]["dataset"] == manifest["fingerprints"]["dataset"]
        files = {split: [f"data/{Path(file).name}" for file in each] for split, each in manifest["files"].items()}
        card = with_files(read_card(staging / "README.md"), files)
        write_card(staging / "README.md", with_facts(card, stored_facts(manifest, staging)))
        if not same:
            for name in ("checks.json", REPORT):
                (self.path / name).unlink(missing_ok=True)
        if self.dataset.exists():
            shutil.rmtree(old, ignore_errors=True)
            self.dataset.rename(old)
        staging.rename(self.dataset)
        write_json(self.path / "run.json", manifest)
        for path in set(self.path.glob("sources/*.parquet")) - sources:
            if SHARD_NAME.fullmatch(path.name):
                path.unlink()
        for leftover in (old, self.shards):
            shutil.rmtree(leftover, ignore_errors=True)
