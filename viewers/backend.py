"""The build backend: setuptools, after an attempt to fetch the viewers. Without them the rest still installs."""

from fetch import fetch
from setuptools import build_meta
from setuptools.build_meta import *  # noqa: F403


def build_wheel(*arguments: object, **options: object) -> str:
    fetch()
    return build_meta.build_wheel(*arguments, **options)


def build_editable(*arguments: object, **options: object) -> str:
    fetch()
    return build_meta.build_editable(*arguments, **options)
