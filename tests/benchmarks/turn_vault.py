"""A vault of many turns, stamped from a few that the API wrote.

At any size, `MARKED` of `USER`'s turns hold the word `RARE` and link to `SHARED`, and each of those
has research on one of `TOPICS`. So a query has the same matches in every vault.
"""

import itertools
import random
import re
import tempfile
from pathlib import Path

from tests.support import read_files, write_files
from tests.turns import records
from vault_tools import ResearchManager, TurnManager, WebpageCacheManager, models as m

USER, OTHERS = "alice", ("bob", "carol")
MARKED = 48
SMALLEST = 2 * MARKED
RARE, SHARED = "celadon", "Glazes.md"
_SYLLABLES = [consonant + vowel for consonant in "bdgklmnprtv" for vowel in "aou"]
_WORDS = ["".join(parts) for parts in itertools.product(_SYLLABLES, repeat=3)][::7]
# Word frequencies follow Zipf's law, as in real text.
_WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(_WORDS) + 1)))
TOPICS = [f"z{word}x" for word in _WORDS[:MARKED]]
_MODEL = 777777  # a turn number that nothing else in a turn spells


def model_turn(first):
    """The files of one whole turn with research and a page. PROSE and TOPIC are to be filled."""
    with tempfile.TemporaryDirectory() as root:
        turns, earlier = TurnManager(USER, root), []
        if not first:
            folder = turns.create_turn("PROSE")[1].turn_dir
            folder = folder.rename(folder.with_name(f"turn_{_MODEL - 1}"))
            path = str(folder / "context.md")
            earlier = [m.ContextSource(path=path, relevance=0.8, summary="PROSE")]
        number, turn = turns.create_turn("PROSE?")
        url = f"https://shop.example.com/item/{number}"
        turn.write_section_0(records.ANALYSIS.model_copy(update={"resolved_query": "PROSE?"}))
        turn.write_section_1(records.REFLECTION.model_copy(update={"reasoning": "PROSE."}))
        turn.write_section_2(records.GATHERED.model_copy(update={"relevant_turns": earlier}))
        turn.write_section_3(records.PLAN.model_copy(update={"reasoning": "PROSE. PROSE."}))
        for iteration in (1, 2):
            turn.append_section_4(records.iteration(iteration, "PROSE", source=url))
        response = "\n\n".join(["PROSE. PROSE. PROSE."] * 3)
        turn.write_section_5(m.SynthesisResult(response_preview="PROSE.", full_response=response))
        turn.write_section_6(records.VALIDATION)
        turns.finalize_turn(number, "TOPIC", "commerce", 0.9)
        research = ResearchManager(turn.turn_dir)
        research.create("PROSE?", USER, number, "TOPIC", "commerce")
        research.append_evergreen("PROSE.")
        research.append_time_sensitive("PROSE.")
        research.add_findings([{"name": "PROSE", "price": 29, "url": url}])
        pages = WebpageCacheManager(turn.turn_dir)
        pages.save_page_content(pages.create_cache(url, "A page"), "PROSE. PROSE.\n\n" * 15)
        return {name: data.decode() for name, data in read_files(turn.turn_dir).items()}


def stamp(model, user, number, rng):
    """One turn's files. Every fourth turn has research, and every tenth a page."""
    marked = user == USER and number <= MARKED
    topic = TOPICS[number - 1] if marked else ".".join(rng.choices(_WORDS[:200], k=2))
    values = {
        f"turn_{_MODEL}": f"turn_{number:06d}",
        f"turn_{_MODEL - 1}": f"turn_{number - 1:06d}",
        str(_MODEL): str(number),
        str(_MODEL - 1): str(number - 1),
        USER: user,
        "TOPIC": topic,
    }
    slots = re.compile("|".join([*values, "PROSE"]))

    def fill(match):
        return values.get(match[0]) or " ".join(rng.choices(_WORDS, cum_weights=_WEIGHTS, k=9))

    for name, text in model.items():
        if number % 4 and not marked:
            if name.startswith("research"):
                continue
            text = re.sub(r"(?m)^research: .*\n", "", text)
        if name.startswith("webpage_cache") and number % 10:
            continue
        remark = f"\n### Remark\n\nAbout {RARE}: [[{SHARED}]]\n" * (marked and name == "context.md")
        path = f"users/{user}/turns/turn_{number:06d}/{slots.sub(fill, name)}"
        yield path, slots.sub(fill, text) + remark


def turn_vault(root, count):
    """`count` turns: half are `USER`'s, and the others share the rest."""
    if count < SMALLEST:
        raise SystemExit(f"a vault needs at least {SMALLEST} turns to hold the marked ones")
    first, later, rng = model_turn(first=True), model_turn(first=False), random.Random(0)
    others = count // 2 // len(OTHERS)
    shares = {USER: count - others * len(OTHERS), **dict.fromkeys(OTHERS, others)}
    for user, share in shares.items():
        for number in range(1, share + 1):
            write_files(root, dict(stamp(later if number > 1 else first, user, number, rng)))
    glazes = "".join(f"\n## {topic}\n\nSieve {topic} twice.\n" for topic in TOPICS)
    shared = {
        SHARED: "# Glazes\n" + glazes,
        "Log.md": "# Log\n\n## Entries\n",
        "vault-tools.toml": "",
    }
    return write_files(Path(root), shared)
