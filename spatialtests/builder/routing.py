"""Takes one task from a plan, through at most one revision, to a protocol or to the reason why it has none."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from spatialtests.builder.briefing import briefing, rejection
from spatialtests.builder.contracts import Material
from spatialtests.builder.plans import Plan, PlanError, automatic_fallback, compiled, plan_in
from spatialtests.builder.rules import by_rules
from spatialtests.builder.smoke import GenerationError, Smoke, SmokeError
from spatialtests.errors import ModelError
from spatialtests.images import LazyImage
from spatialtests.models import Recording
from spatialtests.pictures.frozen import FrozenTask, Route
from spatialtests.pictures.operators.dimensions import check_ocr
from spatialtests.pictures.protocol import VisualProtocol
from spatialtests.printable import shortened
from spatialtests.records import NoReply, Sample
from spatialtests.running.consultant import Consultant

_MAX_NEW_TOKENS = 1024


@dataclass
class Router:
    material: Material
    smoke: Smoke
    planner: Consultant | None = None
    _attempts: list[dict[str, Any]] = field(default_factory=list)

    def route(self) -> FrozenTask:
        if "other" in self.material.contract.forms:
            return self._result("unsupported", "its answers are free text or scenes")
        try:
            found = self._planned(self.planner) if self.planner else self._tried("rules", by_rules(self.material))
            if found is None and not self._has_tried_the_automatic_fallback:
                found = self._tried("automatic", automatic_fallback("no plan was accepted"))
        except GenerationError as error:
            return self._result("deferred", str(error))
        return found or self._result(
            "disabled", "; then ".join(dict.fromkeys(one["rejected"] for one in self._attempts))
        )

    @property
    def _has_tried_the_automatic_fallback(self) -> bool:
        return any(one.get("plan", {}).get("protocol") == automatic_fallback("").protocol for one in self._attempts)

    def _planned(self, planner: Consultant) -> FrozenTask | None:
        revision = ""
        failed: Sequence[LazyImage] = ()
        for stage in ("plan", "revision"):
            reply, plan = self._ask(planner, stage, revision, failed), None
            try:
                if (plan := plan_in(reply)).gives_up:
                    self._enter(stage, plan, rejected="the planner gave up, or had low confidence")
                    return None
                return self._accepted(stage, plan)
            except PlanError as error:
                self._enter(stage, plan, rejected=str(error), **({} if plan else {"reply": shortened(reply, 600)}))
                revision, failed = rejection(reply, str(error)), error.pictures if isinstance(error, SmokeError) else ()
        return None

    def _tried(self, stage: str, plan: Plan) -> FrozenTask | None:
        try:
            return self._accepted(stage, plan)
        except PlanError as error:
            self._enter(stage, plan, rejected=str(error))
            return None

    def _accepted(self, stage: str, plan: Plan) -> FrozenTask:
        protocol = compiled(plan, self.material)
        if protocol.fallback and not self.smoke.judge and (self.smoke.painter or not plan.protocol):
            raise PlanError("a fallback cannot be tested without --judge")
        if "ocr" in protocol.needs:
            check_ocr()
        if self.planner and (self.smoke.painter or self.smoke.judge):
            self.planner.unload()
        self._enter(stage, plan, smoke=self.smoke.passed(protocol, self.material))
        return self._result(plan.decision, plan.reason, protocol)

    def _ask(self, planner: Consultant, stage: str, revision: str, failed: Sequence[LazyImage]) -> str:
        question = briefing(self.material, with_images=planner.sees_images, revision=revision, failed=failed)
        if self.smoke.painter:
            self.smoke.painter.unload()
        if isinstance(planner.model, Recording):
            (reply,) = planner.model.replies(self.material.name, Sample(stage, (question,), "", ""))
        else:
            (reply,) = planner.replies_to([(self.material.name, question)], _MAX_NEW_TOKENS)
        if isinstance(reply, NoReply):
            raise ModelError(f"the planner gave no {stage} for {self.material.name}: {reply.reason}")
        return reply.text

    def _enter(self, stage: str, plan: Plan | None, **outcome: Any) -> None:
        planned = {"plan": plan.model_dump(mode="json", exclude_defaults=True)} if plan else {}
        self._attempts.append({"stage": stage, **planned, **outcome})

    def _result(self, route: Route, reason: str, protocol: VisualProtocol | None = None) -> FrozenTask:
        contract = self.material.contract.model_dump(exclude_none=True)
        return FrozenTask(route=route, reason=reason, protocol=protocol, contract=contract, attempts=self._attempts)
