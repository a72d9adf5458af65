"""Downloading a model, with a stand-in for the hub's client."""

from types import SimpleNamespace

from defurnish.ml_backend import hub
from defurnish.ml_backend.worker import Job


def test_after_a_stop_whole_files_are_kept_and_leftovers_are_deleted(tmp_path, monkeypatch):
    partial, found = tmp_path / "model.partial", []
    (cache := partial / ".cache" / "huggingface" / "download").mkdir(parents=True)
    (partial / "config.json").write_text("{}")
    (cache / "hash.etag.1234.incomplete").write_bytes(bytes(900))
    files = [SimpleNamespace(rfilename=name, size=500) for name in ("config.json", "model.safetensors")]

    def fetch(*_, local_dir, **__):
        found.extend(path.name for path in local_dir.rglob("*") if path.is_file())
        (local_dir / "model.safetensors").write_bytes(bytes(500))

    info = SimpleNamespace(siblings=files, sha="", card_data=None)
    monkeypatch.setattr(hub.huggingface_hub, "model_info", lambda *_, **__: info)
    monkeypatch.setattr(hub.huggingface_hub, "snapshot_download", fetch)
    hub.download(Job({}), "some/model", "", 0, str(tmp_path / "model"))
    assert found == ["config.json"]
    assert sorted(path.name for path in (tmp_path / "model").iterdir()) == ["config.json", "model.safetensors"]
