"""The two notes of an investigation."""

from vault_tools.documents.doctype import DocType, PropertySpec, SectionSpec

FOLDER, STATE_FILE = "investigations", "research-state.md"

QUESTIONS, CONFLICTS, GAPS = "Sub-Questions", "Conflicts", "Gaps"
SOURCE_LOG, PHASE_LOG = "Source Log", "Phase Log"

PHASES = PLANNING, INVESTIGATION, CROSS_VALIDATION, SYNTHESIS = (
    "Planning",
    "Investigation",
    "Cross-Validation",
    "Synthesis",
)
DEFAULT_LEAD = "lead"
STATE_RULE = "investigation-state"

_SHARED = (PropertySpec("topic", required=True), PropertySpec("created_at", "datetime"))

STATE = DocType(
    "investigation",
    "The shared state of one investigation",
    properties=(
        *_SHARED,
        PropertySpec("phase", required=True),
        PropertySpec("status"),
        PropertySpec("lead"),
    ),
    sections=tuple(map(SectionSpec, (QUESTIONS, CONFLICTS, GAPS, SOURCE_LOG, PHASE_LOG))),
    ordered=False,
    written_by="vault-tools investigation create",
)

REPORT = DocType(
    "investigation-report",
    "An investigation's findings, each cited",
    properties=(*_SHARED, PropertySpec("phase"), PropertySpec("body_digest")),
    written_by="vault-tools investigation report",
)
