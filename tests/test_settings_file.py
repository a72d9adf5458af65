"""The TOML file of settings, as the panel writes it and as people type it."""

from dataclasses import fields

import pytest

from defurnish.addon.cli import _parser
from defurnish.addon.ordering import order_of
from defurnish.core.errors import InputError
from defurnish.core.settings import Settings
from defurnish.core.settings_file import as_toml, read_settings


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "s.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_settings(tmp_path / "s.toml")

    return read


def test_every_setting_comes_back_as_it_was_written(read, tmp_path):
    odd = Settings(
        masks=tmp_path / "ma'sks # é 🛋",
        classes=tmp_path.parent / "classes.toml",
        lora=str(tmp_path / "mine.safetensors"),
        segmenter="someone/model",
        seed=2**31 - 1,
        guidance=1e-5,
        few_steps=True,
    )
    for settings in (Settings(), odd):
        values = read(as_toml(settings, tmp_path))
        assert Settings(**values) == settings and len(values) == len(fields(Settings))


def test_paths_are_relative_to_the_file_and_move_with_it(read, tmp_path):
    (tmp_path / "tuned").mkdir()
    (tmp_path / "detr").mkdir()
    text = as_toml(Settings(masks=tmp_path.parent / "old" / "masks"), tmp_path.parent / "old")
    assert read(text)["masks"] == tmp_path / "masks"
    assert read("masks = 'a\\b'\nlora = 'tuned'\nsegmenter = 'detr'") == {
        "masks": tmp_path / "a" / "b",
        "lora": str(tmp_path / "tuned"),
        "segmenter": "detr",
    }


@pytest.mark.parametrize("words", ['"piano, tv"', '["piano", "tv"]', '"""\npiano\r\ntv\n"""'])
def test_words_may_be_a_list_or_lines(read, words):
    assert read(f"keep = {words}\nalso_remove = []") == {"keep": "piano, tv", "also_remove": ""}


def test_a_file_from_notepad_reads_as_a_clean_one(read):
    text = '\ufeff# mine\r\nSeed = 3\r\n\r\nfew-steps = true  \r\nremove = "Clutter"\r\nguidance = 2'
    assert (
        read(text)
        == read(text.encode("utf-16-le"))
        == {"seed": 3, "few_steps": True, "remove": "clutter", "guidance": 2.0}
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("sead = 3", "did you mean seed"),
        ('seed = "3"', "a whole number, 0 or more, without quotes"),
        ("seed = -1", "0 or more"),
        ("seed = true", "a whole number"),
        ("guidance = nan", "a number"),
        ("few_steps = 1", "true or false"),
        ("few_steps = true\nfew-steps = false", "twice"),
        ('fill = "pach"', "did you mean patch"),
        ("masks = 3", "text in quotes"),
        ("keep = ['piano', 3]", "or a list of such"),
        ("fill = patch", "line 1"),
        ('masks = "D:\\new"', "single quotes"),
        ('masks = "C:\\Users"', "single quotes"),
        ("[defurnish]\nseed = 1", "has a table"),
        ("format_version = 2", "newer Defurnish"),
        pytest.param("seed = " + "[" * 5000 + "]" * 5000, "nested too deeply", id="nested"),
        pytest.param("seed" + ".a" * 5000 + " = 1", "nested too deeply", id="dotted"),
        ("masks = 'Küche'".encode("cp1252"), "save it as UTF-8"),
    ],
)
def test_a_mistake_is_named(content, cause, read):
    with pytest.raises(InputError, match=rf"s\.toml: .*{cause}"):
        read(content)


@pytest.mark.parametrize("command", ["run", "batch"])
def test_the_command_line_wins_over_the_file(command, tmp_path):
    (tmp_path / "s.toml").write_text("seed = 3\nremove = 'clutter'\nfew_steps = true")
    options = ["--seed", "0", "--settings", str(tmp_path / "s.toml"), "--no-few-steps"]
    args = _parser().parse_args([command, "capture", "-o", "out", *options])
    assert order_of(args, tmp_path).given == {"seed": 0, "remove": "clutter", "few_steps": False}
