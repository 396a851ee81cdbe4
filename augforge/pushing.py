"""Upload a run's dataset, as its review leaves it, to the Hugging Face Hub."""

import tempfile
from collections.abc import Iterator, Sequence
from itertools import count, islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from augforge.cache import cache_dir
from augforge.engine.card import FACTS_END, FACTS_START, MARK, read_card, with_facts, with_files, write_card
from augforge.engine.card_facts import COLUMNS, facts
from augforge.engine.run import StoredRun
from augforge.engine.table import Row
from augforge.errors import AugforgeError, UserError
from augforge.views.card import verdicts_of

ROWS_A_GROUP, BYTES_A_FILE = 32, 400_000_000
OUR_FILES = "data/augforge-*.parquet"


def push(path: str | Path, repository: str, *, public: bool = False) -> str:
    """Returns the dataset's address. Leaked held-out images stay behind, as in an export."""
    from huggingface_hub import HfApi
    from huggingface_hub.errors import HFValidationError

    run = StoredRun(path).as_exported()
    with tempfile.TemporaryDirectory(dir=cache_dir("tmp")) as folder:
        try:
            address = _open_repository(hub := HfApi(), repository, public, Path(folder, "earlier"))
            _write(run, upload := Path(folder, "upload"))
            hub.upload_folder(
                repo_id=address.repo_id,
                repo_type="dataset",
                folder_path=upload,
                delete_patterns=OUR_FILES,
                commit_message=f"Upload {run.manifest['name']} with augforge",
            )
        except HFValidationError as error:
            raise UserError(f'"{repository}" is not a repository\'s name, such as you/litter: {error}') from error
        except AugforgeError:
            raise
        except Exception as error:
            raise AugforgeError(
                f"the upload failed: {error}\nIf you are not logged in, run `hf auth login`."
            ) from error
    return str(address)


def _open_repository(hub: Any, repository: str, public: bool, scratch: Path) -> Any:
    address = hub.create_repo(repository, repo_type="dataset", private=not public, exist_ok=True)
    info = hub.dataset_info(address.repo_id)
    if not (public or info.private):
        raise UserError(f"{address.repo_id} is public. Pass --public to upload to it, or choose a new name.")
    if public and info.private:
        raise UserError(f"{address.repo_id} is private. Change that in its settings, or leave out --public.")
    if files := {each.rfilename for each in info.siblings or ()} - {".gitattributes"}:
        arguments = {"repo_type": "dataset", "cache_dir": scratch}
        card = "README.md" in files and read_card(Path(hub.hf_hub_download(address.repo_id, "README.md", **arguments)))
        if not (card and (MARK in card or FACTS_START in card)):
            raise UserError(f"{address.repo_id} holds a dataset that augforge did not upload. Choose a new name.")
    return address


def _write(run: StoredRun, folder: Path) -> None:
    (folder / "data").mkdir(parents=True)
    files = {split: names for split in run.manifest["files"] if (names := list(_write_split(run, split, folder)))}
    card = with_files(read_card(run.path / "dataset" / "README.md"), files)
    if FACTS_START not in with_facts(card, ""):  # what is published must say which labels a model made
        card += f"\n{FACTS_START}\n{FACTS_END}\n"
    rows = {split: _rows(run, split, COLUMNS) for split in files}
    write_card(folder / "README.md", with_facts(card, facts(run.manifest, rows, verdicts_of(run))))


def _rows(run: StoredRun, split: str, columns: Sequence[str] | None = None) -> Iterator[Row]:
    return (row for row in run.rows(split, columns and (*columns, "leaked")) if not row["leaked"])


def _write_split(run: StoredRun, split: str, folder: Path) -> Iterator[str]:
    """Each file's name."""
    rows = _rows(run, split)
    group = list(islice(rows, ROWS_A_GROUP))
    for number in count():
        if not group:
            return
        name, schema = OUR_FILES.replace("*", f"{split}-{number:05}"), pq.read_schema(run.files(split)[0])
        with pq.ParquetWriter(folder / name, schema) as writer:
            while group and (folder / name).stat().st_size < BYTES_A_FILE:
                writer.write_table(pa.Table.from_pylist(group, schema))
                group = list(islice(rows, ROWS_A_GROUP))
        yield name
