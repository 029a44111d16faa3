"""Routes the standard answer forms without a planner."""

from contextlib import suppress

from spatialtests.builder.contracts import Material
from spatialtests.builder.plans import Plan, PlanError, automatic_fallback, compiled, offered

_BY_FORM = {"point": ["point_mark"], "path": ["trajectory"], "count": ["instance_marks"]}
_BY_OPTIONS = {
    "counts": ["instance_marks"],
    "yes_no": ["relation_zone_boolean"],
    "directions": ["direction_grid", "dual_anchor_relation"],
    "colours": ["marked_colour_choice"],
    "lengths": ["grounded_dimension"],
    "pictures": ["state_match"],
    "marked places": ["depth_map"],
}


def by_rules(material: Material) -> Plan:
    contract = material.contract
    reason = (
        f"the rule for options that are {contract.options}"
        if contract.options
        else f"the rule for a {contract.forms[0]}"
    )
    for name in _BY_OPTIONS.get(contract.options or "", _BY_FORM.get(contract.forms[0], [])):
        reused = name in offered("protocol")
        plan = Plan(decision="reuse", protocol=name) if reused else Plan(decision="build", recipe=name)
        with suppress(PlanError):
            compiled(plan, material)
            return plan.model_copy(update={"reason": reason})
    return automatic_fallback("no rule fits its answers")
