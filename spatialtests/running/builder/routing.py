"""Takes one task from a plan, through at most one revision, to a protocol or to the reason why it has none."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from spatialtests.answers.drawn.frozen import FrozenTask, Route
from spatialtests.answers.drawn.operators.dimensions import check_ocr
from spatialtests.answers.drawn.protocol import VisualProtocol
from spatialtests.answers.sample import Sample
from spatialtests.core.errors import ModelError
from spatialtests.core.images import LazyImage
from spatialtests.core.printable import shortened
from spatialtests.core.records import NoReply
from spatialtests.running.builder.briefing import briefing, rejection
from spatialtests.running.builder.contracts import VIDEO, PlanningData
from spatialtests.running.builder.plans import PlanError, ProtocolPlan, automatic_fallback, by_rules, compiled, plan_in
from spatialtests.running.builder.smoke import GenerationError, SmokeError, SmokeTest
from spatialtests.running.helper_model import HelperModel

_MAX_NEW_TOKENS = 1024


@dataclass
class Router:
    """Finds one task's protocol, and records each attempt."""

    data: PlanningData
    smoke: SmokeTest
    planner: HelperModel | None = None
    _attempts: list[dict[str, Any]] = field(default_factory=list)

    def route(self) -> FrozenTask:
        if "other" in self.data.contract.forms:
            return self._result("unsupported", "its answers are free text or scenes")
        if self.data.contract.input == VIDEO:
            return self._result("unsupported", "drawn answers do not work on video")
        try:
            found = self._planned(self.planner) if self.planner else self._tried("rules", by_rules(self.data))
            fallback = automatic_fallback("no plan was accepted")
            tried = [attempt.get("plan", {}).get("protocol") for attempt in self._attempts]
            if found is None and fallback.protocol not in tried:
                found = self._tried("automatic", fallback)
        except GenerationError as error:
            return self._result("deferred", str(error))
        rejections = (attempt["rejected"] for attempt in self._attempts)
        return found or self._result("disabled", "; then ".join(dict.fromkeys(rejections)))

    def _planned(self, planner: HelperModel) -> FrozenTask | None:
        revision = ""
        failed: Sequence[LazyImage] = ()
        for stage in ("plan", "revision"):
            reply, plan = self._ask(planner, stage, revision, failed), None
            try:
                plan = plan_in(reply)
                if plan.gives_up:
                    self._record(stage, plan, rejected="the planner gave up, or had low confidence")
                    return None
                return self._accepted(stage, plan)
            except PlanError as error:
                self._record(stage, plan, rejected=str(error), **({} if plan else {"reply": shortened(reply, 600)}))
                revision, failed = rejection(reply, str(error)), error.pictures if isinstance(error, SmokeError) else ()
        return None

    def _tried(self, stage: str, plan: ProtocolPlan) -> FrozenTask | None:
        try:
            return self._accepted(stage, plan)
        except PlanError as error:
            self._record(stage, plan, rejected=str(error))
            return None

    def _accepted(self, stage: str, plan: ProtocolPlan) -> FrozenTask:
        protocol = compiled(plan, self.data)
        if protocol.fallback and not self.smoke.judge and (self.smoke.painter or not plan.protocol):
            raise PlanError("a fallback cannot be tested without --judge")
        if "ocr" in protocol.needs:
            check_ocr()
        if self.planner and (self.smoke.painter or self.smoke.judge):
            self.planner.unload()
        self._record(stage, plan, smoke=self.smoke.passed(protocol, self.data))
        return self._result(plan.decision, plan.reason, protocol)

    def _ask(self, planner: HelperModel, stage: str, revision: str, failed: Sequence[LazyImage]) -> str:
        question = briefing(self.data, with_images=planner.model.takes_images, revision=revision, failed=failed)
        if self.smoke.painter:
            self.smoke.painter.unload()
        if planner.model.recording:
            (reply,) = planner.model.recording.replies(self.data.name, Sample(stage, (question,), "", ""))
        else:
            (reply,) = planner.replies_to([(self.data.name, question)], _MAX_NEW_TOKENS)
        if isinstance(reply, NoReply):
            raise ModelError(f"the planner gave no {stage} for {self.data.name}: {reply.reason}")
        return reply.text

    def _record(self, stage: str, plan: ProtocolPlan | None, **outcome: Any) -> None:
        planned = {"plan": plan.model_dump(mode="json", exclude_defaults=True)} if plan else {}
        self._attempts.append({"stage": stage, **planned, **outcome})

    def _result(self, route: Route, reason: str, protocol: VisualProtocol | None = None) -> FrozenTask:
        contract = self.data.contract.model_dump(exclude_none=True)
        return FrozenTask(route=route, reason=reason, protocol=protocol, contract=contract, attempts=self._attempts)
