import re

import pytest

from tests import manual
from tests.release.surface import ENGINE_MODULES


@pytest.fixture(autouse=True)
def _in_tmp(tmp_path, monkeypatch, limits):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "page",
    [p for p in manual.PAGES if not (manual.needs_partners(p) or manual.needs_engines(p))],
    ids=lambda p: p.name,
)
def test_page(page):
    manual.run_page(page)


@pytest.mark.parametrize(
    "module",
    [
        m
        for m in manual.documented_modules("recordio")
        if not manual.needs_framework(m) and m not in ENGINE_MODULES
    ],
)
def test_docstrings(module):
    manual.run_docstrings(module)


def test_links_lead_somewhere():
    links = [
        (page, link)
        for page in manual.PAGES
        for link in re.findall(r"\]\(([^):#]+)[#)]", page.read_text("utf-8"))
    ]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
