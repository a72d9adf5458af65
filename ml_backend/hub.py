"""Download a model from the Hugging Face hub."""

import shutil
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub.errors import GatedRepoError, RepositoryNotFoundError

from ..core.errors import BackendError, InputError
from .worker import Job

TEXT = (".json", ".txt")


def wanted_files(files: list[str]) -> list[str]:
    """The configuration, and in each folder one format of weights. Repositories hold gigabytes of others."""
    files = [name for name in files if not name.startswith("safety_checker/")]
    chosen = [name for name in files if name.endswith(TEXT)]
    for folder in {name.rpartition("/")[0] for name in files}:
        if folder or "model_index.json" not in files:  # beside it lie whole pipelines in one file
            here = [name for name in files if name.rpartition("/")[0] == folder]
            formats = (
                [name for name in here if name.endswith(end)]
                for end in (".fp16.safetensors", ".safetensors", ".fp16.bin", ".bin", ".pth")
            )
            chosen += next(filter(None, formats), [])
    return sorted(chosen)


def download(job: Job, repo: str, file: str, megabytes: int, target: str) -> dict[str, Any]:
    """`target` appears only when it is whole. After a stop, the files that were finished are kept."""
    partial = Path(f"{target}.partial")
    for leftover in list(partial.rglob("*.incomplete")):  # the hub's client never takes one up again
        leftover.unlink()
    try:
        info = huggingface_hub.model_info(repo, files_metadata=True)
        sizes = {entry.rfilename: entry.size or 0 for entry in info.siblings or []}
        files = [file] if file in sizes else wanted_files(list(sizes))
        if all(name.endswith(TEXT) for name in files):
            raise InputError(f"{repo}: has no weights in a format that is safe to load")
        size = sum(sizes[name] for name in files) or megabytes * 1e6 or 1e9
        with ThreadPoolExecutor(1) as pool:
            fetching = pool.submit(
                huggingface_hub.snapshot_download, repo, revision=info.sha, local_dir=partial, allow_patterns=files
            )
            while wait([fetching], 0.3).not_done:
                job.progress(min(_bytes_in(partial) / size, 1))
            fetching.result()
    except GatedRepoError as error:
        raise InputError(f"{repo}: is gated; accept its terms on its page, and set HF_TOKEN") from error
    except RepositoryNotFoundError as error:
        raise InputError(f"{repo}: the hub has no such model, or it is private and needs HF_TOKEN") from error
    except InputError:
        raise
    except Exception as error:  # the hub's client, its transport and the disk each have their own
        raise BackendError(f"{repo}: cannot be downloaded: {' '.join(str(error).split())[:300]}") from error
    shutil.rmtree(partial / ".cache", ignore_errors=True)
    partial.rename(target)
    licence = info.card_data and info.card_data.get("license")
    return {"megabytes": round(_bytes_in(Path(target)) / 1e6), "licence": str(licence or "not stated; see its page")}


def _bytes_in(folder: Path) -> int:
    try:
        return sum(path.stat().st_size for path in folder.rglob("*"))
    except FileNotFoundError:  # a file was just moved into place
        return _bytes_in(folder)
