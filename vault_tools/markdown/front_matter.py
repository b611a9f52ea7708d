"""Property values alone, for readers that have no use for the body."""

from typing import Any

import frontmatter
from frontmatter.default_handlers import YAMLHandler

from vault_tools.markdown.properties import find_block
from vault_tools.markdown.yaml_values import InvalidYaml, load_yaml


class _ObsidianHandler(YAMLHandler):
    """Obsidian's block boundaries and YAML 1.2 scalars, the same as the scanner's."""

    def split(self, text: str) -> tuple[str, str]:
        bounds = find_block(text)
        if bounds is None:
            raise ValueError("no properties")
        return text[bounds.yaml_start : bounds.yaml_end], text[bounds.body_start :]

    def load(self, fm: str, **kwargs: object) -> Any:
        return load_yaml(fm).value


_HANDLER = _ObsidianHandler()


def load_properties(text: str) -> dict[str, Any]:
    """Equal to `parse(text).properties`: invalid YAML gives none."""
    bounds = find_block(text)
    if bounds is None:
        return {}
    try:
        return dict(frontmatter.parse(text[: bounds.body_start], handler=_HANDLER)[0])
    except InvalidYaml:
        return {}
