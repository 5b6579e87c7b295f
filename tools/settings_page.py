"""Writes docs/all-settings.md from the catalog in the code. A test checks that it is current."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "all-settings.md"
# A setting links to the first of these that explains it.
PAGES = (
    "settings",
    "indexes",
    "services",
    "merging",
    "keys",
    "guarantees",
    "locks",
    "commands",
    "column-changes",
    "conventions",
    "schemas",
    "input",
    "catalogs",
)
ENTRY = re.compile(
    r'^    // ([^\n]+)\.$|\{"((?:hoodie|parka)[^"]+)", k(\w+), ([^}]*)\}', re.MULTILINE
)
VALUES = {"Bool": "true or false", "Integer": "a count", "Bytes": "a size", "Number": "a number"}
HEAD = """# All settings

The settings that parka [honours](settings.md), apart from those of [locks](locks.md#settings),
[timestamp keys](keys.md), [SQL](sql.md) and [ingestion](ingestion.md).
`python3 tools/settings_page.py` writes this page from `src/base/setting_catalog.cc`.
"""


def quoted(items: str) -> str:
    return ", ".join(f"`{item}`" for item in items.split(",") if item)


def page_of(key: str) -> str:
    for name in PAGES:
        text = (ROOT / "docs" / f"{name}.md").read_text()
        text = text.replace("`H.", "`hoodie.datasource.hive_sync.")
        if key in text.replace("`P.", "`hoodie.clustering.plan.strategy."):
            return f"{name}.md"
    raise LookupError(f"no page explains {key}")


def render() -> str:
    lines = [HEAD.rstrip()]
    catalog = (ROOT / "src" / "base" / "setting_catalog.cc").read_text()
    for heading, key, kind, rest in ENTRY.findall(catalog):
        if heading:
            lines += ["", f"## {heading}", "", "| Setting | Default | Values | Other names |"]
            lines.append("|---|---|---|---|")
            continue
        default, aliases, choices, *_ = *re.findall('"(.*?)"', re.sub(r'"\s+"', "", rest)), "", ""
        values = quoted(choices) or VALUES.get(kind, "text")
        cells = (f"[`{key}`]({page_of(key)})", quoted(default), values, quoted(aliases))
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render())
