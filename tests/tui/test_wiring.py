"""Textual finds handlers and styles by name, so a renamed class loses them without any error."""

import pkgutil
import re
from importlib import import_module

import pytest
from textual.dom import DOMNode
from textual.message import Message

from tests.support.files import ROOT
from wildgecu_tui import tui


@pytest.fixture(autouse=True)
def _every_module_loaded():
    for module in pkgutil.walk_packages(tui.__path__, f"{tui.__name__}."):
        import_module(module.name)


def descendants(base):
    return {found for child in base.__subclasses__() for found in (child, *descendants(child))}


def test_every_handler_is_named_after_a_message():
    sent = {message.handler_name for message in descendants(Message)}
    unheard = [
        f"{node.__name__}.{name}"
        for node in descendants(DOMNode)
        if node.__module__.startswith(tui.__name__)
        for name in vars(node)
        if name.startswith("on_") and name not in sent
    ]
    assert not unheard


def test_every_style_rule_and_query_names_a_class():
    selectors = [
        selector
        for file in ROOT.glob("styles/**/*.tcss")
        for selector in re.findall(r"([^{};]*)\{", re.sub(r"(?s)/\*.*?\*/", "", file.read_text()))
    ]
    for file in ROOT.glob("wildgecu_tui/tui/**/*.py"):
        selectors += re.findall(r'query\w*\(\s*"([^"]*)"', file.read_text())
    named = set(re.findall(r"(?<![\w#.-])[A-Z]\w+", " ".join(selectors)))
    unknown = named - {node.__name__ for node in descendants(DOMNode)}
    assert named
    assert not unknown
