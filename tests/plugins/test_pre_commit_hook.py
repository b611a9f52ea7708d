import shlex

import yaml

from tests.support import PROJECT, commit_all, git, run

HOOKS = {
    hook["id"]: hook for hook in yaml.safe_load((PROJECT / ".pre-commit-hooks.yaml").read_bytes())
}


def test_the_hook_fails_on_the_links_to_a_deleted_note(make_vault):
    hook = HOOKS["vault-tools-check"]
    # pre-commit passes no deleted file, and by default skips a hook that has no files.
    assert hook["always_run"] and not hook["pass_filenames"]
    program, *arguments = shlex.split(hook["entry"])
    assert program == "vault-tools"
    root = make_vault({"A.md": "[[B]]", "B.md": ""})
    run(*arguments, cwd=root)
    (root / "B.md").unlink()
    assert "A.md:1:1: error missing-file" in run(*arguments, cwd=root, code=1).stdout


def test_the_second_hook_fails_only_on_what_is_new(make_vault):
    hook = HOOKS["vault-tools-check-new"]
    assert hook["always_run"] and not hook["pass_filenames"]
    arguments = shlex.split(hook["entry"])[1:]
    root = make_vault({"A.md": "[[B]] [[Gone]]", "B.md": "b"})
    git(root, "init", "-q")
    run(*arguments, cwd=root, code=1)  # Before the first commit, all is new.
    commit_all(root)
    run(*arguments, cwd=root)
    git(root, "rm", "B.md")
    in_a_hook = {"GIT_INDEX_FILE": ".git/index", "GIT_DIR": ".git"}
    assert "1 error" in run(*arguments, cwd=root, env=in_a_hook, code=1).stdout
