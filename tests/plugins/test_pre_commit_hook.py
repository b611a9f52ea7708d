import shlex

import yaml

from tests.support import PROJECT, run


def test_the_hook_fails_on_the_links_to_a_deleted_note(make_vault):
    (hook,) = yaml.safe_load((PROJECT / ".pre-commit-hooks.yaml").read_text(encoding="utf-8"))
    # pre-commit passes no deleted file, and by default skips a hook that has no files.
    assert hook["always_run"] and not hook["pass_filenames"]
    program, *arguments = shlex.split(hook["entry"])
    assert program == "vault-tools"
    root = make_vault({"A.md": "[[B]]", "B.md": ""})
    run(*arguments, cwd=root)
    (root / "B.md").unlink()
    assert "A.md:1:1: error missing-file" in run(*arguments, cwd=root, code=1).stdout
