"""Makes a plan from a planner's reply or by rules. A plan is data, which is checked and compiled into a protocol."""

from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from spatialtests.answers.drawn.catalogue import catalogue
from spatialtests.answers.drawn.fit import drawable, misfit
from spatialtests.answers.drawn.protocol import VisualProtocol
from spatialtests.answers.reading.literals import literals_in, plain_keys
from spatialtests.answers.reading.reasoning import after_reasoning
from spatialtests.core.errors import first_problem, unknown
from spatialtests.running.builder.contracts import PlanningData

MAX_PLAN_CHARACTERS = 50_000

_AUTOMATIC = "visible_evidence"


_BY_FORM = {
    "point": ["point_mark"],
    "path": ["trajectory"],
    "count": ["instance_marks"],
    "length": ["grounded_dimension"],
}

_BY_OPTIONS = {
    "counts": ["instance_marks"],
    "yes_no": ["relation_zone_boolean"],
    "directions": ["direction_grid", "dual_anchor_relation"],
    "colours": ["marked_colour_choice"],
    "lengths": ["grounded_dimension"],
    "pictures": ["state_match"],
    "marked places": ["depth_map"],
}


class PlanError(Exception):
    """The plan is rejected. The planner may be shown the message, so it never holds a truth or a score."""


class ProtocolPlan(BaseModel):
    """A decision on how a task is to be drawn, with what that decision needs."""

    decision: Literal["reuse", "build", "fallback", "unsupported"]
    reason: str = Field(default="", max_length=2000)
    confidence: str | float = "high"
    protocol: str | None = None
    recipe: str | None = None
    parameters: dict[str, dict[str, Any]] = {}
    """Changes to a recipe, by the id of a step."""
    prompt: str | None = None
    primitive: dict[str, Any] | None = None
    steps: list[dict[str, Any]] = []
    instruction: str | None = None
    evidence: str | None = None
    invalid_if: list[str] = []

    @property
    def gives_up(self) -> bool:
        doubts = self.confidence.lower() == "low" if isinstance(self.confidence, str) else self.confidence < 0.5
        return self.decision == "unsupported" or doubts


def automatic_fallback(reason: str) -> ProtocolPlan:
    return ProtocolPlan(decision="fallback", protocol=_AUTOMATIC, reason=reason)


def plan_in(text: str) -> ProtocolPlan:
    found = literals_in(after_reasoning(text) or "") if len(text) <= MAX_PLAN_CHARACTERS else ()
    records = [plain_keys(literal.value) for literal in found if isinstance(literal.value, dict)]
    plans = [record for record in records if "decision" in record]
    if len(plans) != 1:
        raise PlanError(f'the reply must hold one JSON object with a "decision", and holds {len(plans)}')
    given = {key: value for key, value in plans[0].items() if value is not None}
    try:
        plan = ProtocolPlan.model_validate(given | {"decision": str(plans[0]["decision"]).strip().lower()})
        plan.model_dump_json()  # A Python literal may hold what JSON cannot.
    except ValidationError as error:
        raise PlanError(first_problem(error)) from None
    except ValueError:
        raise PlanError("the reply holds a value that is not JSON") from None
    return plan


def offered(kind: str) -> list[str]:
    """The catalogue's names of one kind, without label codes: a square in a corner shows no spatial skill."""
    return [name for name, entry in catalogue().items() if entry.kind == kind and not entry.protocol.is_code]


def compiled(plan: ProtocolPlan, data: PlanningData) -> VisualProtocol:
    try:
        protocol = VisualProtocol.model_validate(_definition(plan, data.name.rpartition("/")[2]))
    except ValidationError as error:
        raise PlanError(first_problem(error).replace("Value error, ", "").removeprefix("its content: ")) from None
    if protocol.is_code:
        raise PlanError("it reads a code for the answer, and the builder takes only evidence")
    for view in data.views:
        if problem := misfit(protocol, view):
            raise PlanError(f"{protocol.name} does not fit the task, since {problem}")
        if lacking := view.options.keys() - drawable(protocol, view):
            raise PlanError(f"{protocol.name} cannot draw the option {view.options[min(lacking)]!r}")
    return protocol


def _definition(plan: ProtocolPlan, subset: str) -> dict[str, Any]:
    if plan.decision == "reuse":
        return _from_the_catalogue("protocol", plan.protocol)
    if plan.decision == "build" and plan.recipe:
        recipe = _from_the_catalogue("recipe", plan.recipe)
        steps = {step["id"]: step for step in recipe["steps"]}
        for name, parameters in plan.parameters.items():
            if name not in steps:
                raise PlanError(unknown("step", name, steps))
            steps[name]["params"] |= parameters
        return recipe
    if plan.decision == "fallback" and plan.protocol:
        return _from_the_catalogue("fallback", plan.protocol)
    if "{question}" not in (plan.prompt or ""):
        raise PlanError('it needs a "recipe" or a "protocol", or else a "prompt" with {question} in it')
    own = {"name": f"{subset[:50]}_{plan.decision}", "prompt": plan.prompt}
    if plan.decision == "build":
        return own | {"primitive": plan.primitive, "steps": plan.steps}
    return own | {"fallback": plan.model_dump(include={"instruction", "evidence", "invalid_if"})}


def _from_the_catalogue(kind: str, name: str | None) -> dict[str, Any]:
    # What can be reused can also be built on.
    names = [*offered(kind), *(offered("protocol") if kind == "recipe" else ())]
    if name is None or name not in names:
        raise PlanError(unknown(kind, str(name), names))
    return catalogue()[name].protocol.model_dump()


def by_rules(data: PlanningData) -> ProtocolPlan:
    """A plan for the standard answer forms, made without a planner."""
    contract = data.contract
    subject = f"options that are {contract.options}" if contract.options else f"a {contract.forms[0]}"
    for name in _BY_OPTIONS.get(contract.options or "", _BY_FORM.get(contract.forms[0], [])):
        reused = name in offered("protocol")
        plan = ProtocolPlan(decision="reuse", protocol=name) if reused else ProtocolPlan(decision="build", recipe=name)
        with suppress(PlanError):
            compiled(plan, data)
            return plan.model_copy(update={"reason": f"the rule for {subject}"})
    return automatic_fallback("no rule fits its answers")
