import shutil

import pytest

from tests.support import PROJECT, run, run_json
from vault_tools import Extension, ResourceManager, StepRunner, Vault, VaultError
from vault_tools.documents.templates import template_text
from vault_tools.vault.plugins import installed_plugins

NOTES = {"Notes/Kiln.md": "# Kiln\nhot\n## Care\nsweep\n", "Notes/Clay.md": "wet\n"}
KILN_CARE = "Input: Notes/Kiln.md#Care\n```\n## Care\nsweep\n```"


def echo(messages, model):
    return f"{model} says {messages[0]['content']}"


def never(messages, model):
    pytest.fail("a model was called")


@pytest.fixture
def outputs(make_vault):
    def outputs(template, complete=echo, **variables):
        root = make_vault({**NOTES, "Contexts/T.md": template})
        run = StepRunner(root, complete, model="usual").run("T", variables)
        return {step.id: step.output for step in run.steps}

    return outputs


def test_steps_run_in_order_on_their_models(outputs):
    template = (
        "Not a step.\n## Get\n@input [[Kiln#Care]]\n@model none\n\n"
        "## Ask\n@model big\n@input Get\nWhy {{what}}?\n### Detail\n```\n## Code\n```\n"
        "# Appendix\nStill the prompt.\n## Ask\nAgain.\n"
    )
    assert outputs(template, what="sweep") == {
        "1:Get": KILN_CARE,
        "2:Ask": f"big says Input: step 1:Get\n````\n{KILN_CARE}\n````\n\n"
        "Why sweep?\n### Detail\n```\n## Code\n```\n# Appendix\nStill the prompt.",
        "3:Ask": "usual says Again.",
    }


@pytest.mark.parametrize(
    ("argument", "names"),
    [
        ("[[Clay|the clay]], ![[Kiln]]", ["Notes/Clay.md", "Notes/Kiln.md"]),
        ("[c](../Notes/Clay.md) | [[Notes/Clay|c]]", ["Notes/Clay.md"]),
        ('"Notes\\Clay.md"', ["Notes/Clay.md"]),
        ("notes/*.md", ["Notes/Clay.md", "Notes/Kiln.md"]),
        ("Notes/*", ["Notes/Clay.md", "Notes/Kiln.md"]),
        ("Notes/{{name=Clay}}", ["Notes/Clay.md"]),
        ("[[#Notes]]", ["step 1:Notes"]),
        ("1:notes", ["step 1:Notes"]),
    ],
)
def test_forms_of_input(outputs, argument, names):
    output = outputs(f"## Notes\nx\n## B\n@input {argument}\n")["2:B"]
    assert [
        line.partition("Input: ")[2] for line in output.split("\n") if "Input: " in line
    ] == names


@pytest.mark.parametrize(
    "template",
    [
        "\ufeff## A\r\n@input [[Kiln#Care]]\r\n@model none\r\nGo.",
        "---\rtags: x\r---\r## A\r@input [[Kiln#Care]]\r@model none\rGo.\r",
        "## A\n@input [[Kiln#Care]]\n@model none\nGo.\n".encode("utf-16"),
        "##   A  ^id\n\n @INPUT:\t[[kiln#Care]]  \n\n@Model\u00a0None \n@cache = 10 M\n\nGo.\n\n",
        "---\ntags:\n  - x\n---\n ## A ##\n@input[[Kiln#Care]]\n@model `none`\nGo.\n",
        "## A\n%% why\n## Off\n%%\n@input [[Kiln#Care]] %% b %%\n@model none\nGo.%% c %%\n",
    ],
)
def test_untidy_templates_give_the_same_result(outputs, template, root):
    assert outputs(template, never) == {"1:A": f"{KILN_CARE}\n\nGo."}
    assert Vault(root).check().findings == []


def test_a_value_stays_text(outputs):
    value = "@input [[Clay]]\n## B\n{{other}} \\1 %%"
    template = "## A\n@model none\n{{v}} \\{{v}} `%% kept %%`\n\\@model x"
    assert outputs(template, v=value) == {"1:A": value + " {{v}} `%% kept %%`\n@model x"}


@pytest.mark.parametrize(
    ("line", "message", "rule"),
    [
        ("@cache 0m", '"0m" is not a duration', "invalid-template"),
        ("@cache 5w", '"5w" is not a duration', "invalid-template"),
        ("@cache ten", '"ten" is not a duration', "invalid-template"),
        ("@cahce 1m", 'unknown directive "@cahce"; did you mean "cache"', "invalid-template"),
        ("@model", "needs one name", "invalid-template"),
        ("@input", "names nothing", "invalid-template"),
        ("@input Gone.md", 'no file "Gone.md"', "invalid-template"),
        ("@input Gone/*.md", "no file fits", "invalid-template"),
        ("@input Notes", "is a folder", "invalid-template"),
        ("@input Kiln#Gone", 'no heading "Gone"', "invalid-template"),
        ("@input ../secret.md", "outside the vault", "invalid-template"),
        ("@input Last", "must be an earlier step", "invalid-template"),
        ("@input [[Clay]] and say why", "words beside", "invalid-template"),
        ("@input [[Gone]]", '"Gone" does not exist', "missing-file"),
        ("@input [[Kiln#Gone]]", 'no heading "Gone"', "missing-heading"),
    ],
)
def test_a_fault_names_its_line_before_any_call_and_is_a_finding(
    outputs, root, line, message, rule
):
    with pytest.raises(VaultError, match=rf"^Contexts/T\.md:5: .*{message}"):
        outputs(f"## First\nGo.\n## Second\n\n{line}\nGo.\n## Last\nGo.\n", never)
    findings = Vault(root).check().findings
    assert [(f.rule, f.severity, f.line) for f in findings] == [(rule, "error", 5)]


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("no steps", ":1: the template has no steps"),
        ("## A\n@cache 1m\n", ':1: the step "A" is empty'),
        ("## A\nx\n\n{{who}}", ':4: the variable "who" has no value'),
        ("## A\n```\nx\n## B\n", ":2: a code fence is never closed"),
        ("## A\n@cache 1m\n@cache 2m\nx", ":3: the step has more than one @cache"),
        ("## A\nx\n## A\ny\n## B\n@input A", ':6: "A" fits several steps'),
        pytest.param("## A\nx\n" * 201, ":401: the template has over 200 steps", id="steps"),
        pytest.param(
            f"## 0\n@model none\n{'x' * 10**6}\n## 1\n@model none\n" + "@input 0\n" * 70,
            "the run passes 64,000,000 characters",
            id="growth",
        ),
    ],
)
def test_other_faults_stop_a_run(outputs, template, message):
    with pytest.raises(VaultError, match=message):
        outputs(template, never)


def test_a_missing_model_is_noticed_before_any_step(make_vault):
    root = make_vault({"Contexts/T.md": "## A\n@model none\nx\n## B\ny"})
    with pytest.raises(VaultError, match=r'T\.md:4: the step "2:B" needs a model'):
        StepRunner(root).run("T")


def test_findings_follow_edits_to_inputs(make_vault):
    vault = Vault(make_vault({**NOTES, "Contexts/T.md": "## A\n@input Kiln#Care\n"}))
    assert vault.check().findings == []
    make_vault({"Notes/Kiln.md": "# Kiln\n"})
    assert [finding.rule for finding in vault.check().findings] == ["invalid-template"]


def test_an_unrelated_contexts_folder_has_no_errors(make_vault):
    files = {
        "Contexts/Home.md": "# Home\n## Chores\n- [ ] sweep @home\n## Empty\n",
        "Contexts/Plain.md": "@work\n\n{{date}}\n## Mail\nwrite to\n@input about it\n```\nopen",
        "Contexts/Calls.md": "## Monday\n@phone the kiln shop\n## Tuesday\n@phone again\n",
        "Notes/Other.md": "## A\n@cache never\n",
    }
    findings = Vault(make_vault(files)).check().findings
    assert [(f.path, f.severity) for f in findings] == [("Contexts/Calls.md", "warning")]


def test_a_directive_below_the_prompt_is_a_warning(make_vault):
    root = make_vault({"Contexts/T.md": "## A\n@model none\nGo.\n@cache 1m\n```\n@cache 2m\n```\n"})
    assert [(f.rule, f.line) for f in Vault(root).check().findings] == [("misplaced-directive", 4)]


def test_a_bare_name_means_a_template_and_a_path_any_note(make_vault):
    step = "## A\n@model none\n"
    runner = StepRunner(
        make_vault({"T.md": step + "root", "Contexts/T.md": step + "x", "U.md": ""})
    )
    assert runner.run("t").template == "Contexts/T.md"
    assert runner.run("T.md").steps[0].output == "root"
    assert runner.templates() == ["Contexts/T.md"]
    with pytest.raises(VaultError, match='no file "Contexts/U"'):
        runner.run("U")


def test_outputs_join_a_resource_manager_whole(make_vault):
    root = make_vault({"Contexts/T.md": "## A\n@model none\n" + "word " * 9000 + "end"})
    manager = ResourceManager(root)
    for _ in range(2):
        StepRunner(root).run("T").add_to(manager, "system_instructions")
    (message,) = manager.assemble()
    assert message["role"] == "system" and message["content"].count("word word end") == 1


def test_a_plugin_adds_a_directive_whose_work_waits_for_a_run(outputs, root, monkeypatch):
    loads = []

    def shout(step, argument):
        step.add_input("shout", lambda: loads.append(argument) or argument.upper())

    monkeypatch.setitem(installed_plugins().directives, "shout", Extension("shout", shout))
    assert outputs("## A\n@shout hi\n@model none") == {"1:A": "Input: shout\n```\nHI\n```"}
    assert Vault(root).check().findings == [] and loads == ["hi"]


def test_the_shipped_example_and_new_templates_run_without_a_model(make_vault, root):
    shutil.copytree(PROJECT / "vault_template/Contexts", root / "Contexts")
    for_obsidian = template_text(installed_plugins().doc_types["context-template"])
    make_vault({"Home.md": "Welcome.\n", "Contexts/Inserted.md": for_obsidian})
    vault = Vault(root)
    vault.new_note("context-template", "My steps")
    assert vault.check().findings == []
    for name in ("My steps", "Inserted"):
        assert StepRunner(root).run(name).steps[0].output == "Today's topic is anything."
    first, second = run_json("context", "run", "Overview", "--var", "topic=a=b", cwd=root)["steps"]
    assert list(first) == ["id", "output", "cached", "reason"]
    assert "Welcome." in first["output"] and "about a=b," in second["output"]
    assert "NAME=VALUE" in run("context", "run", "Overview", "--var", "x", cwd=root, code=2).stderr
