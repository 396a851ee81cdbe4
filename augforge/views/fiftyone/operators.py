"""The buttons that augforge adds to the App."""

import base64
from functools import partial
from typing import Any, ClassVar

import fiftyone.operators as foo
import numpy as np
from bson import ObjectId
from fiftyone.core.json import stringify
from fiftyone.operators import types

from augforge.engine.run import StoredRun
from augforge.errors import AugforgeError, plural
from augforge.images import encode
from augforge.views.fiftyone.documents import DOUBTFUL
from augforge.views.fiftyone.entries import SampleEntries
from augforge.views.fiftyone.mirror import Mirror, mirror_showing
from augforge.views.run_preview import branches_to_preview, preview_rows

IN_SAMPLE = types.Places.SAMPLES_VIEWER_ACTIONS
MOST_PREVIEWED = 6
NOTHING_CHOSEN = "Select some samples first, or open one."


def _chosen(ctx: Any) -> list[str]:
    """The opened sample, or else the selected ones. In a view of patches, the samples that they are cut from."""
    ids = [ctx.current_sample] if ctx.current_sample else list(ctx.selected)
    if ids and ctx.view._is_generated:
        return list(ctx.view.select(ids).distinct("sample_id"))
    return ids


class RunOperator(foo.Operator):
    name: ClassVar[str]
    label: ClassVar[str]
    about: ClassVar[str]
    icon: ClassVar[str]  # one of Material's, which the App has built in
    place: ClassVar[Any] = types.Places.SAMPLES_GRID_ACTIONS

    @property
    def config(self) -> Any:
        return foo.OperatorConfig(self.name, label=self.label, description=self.about, unlisted=self.place == IN_SAMPLE)

    def is_offered(self, mirror: Mirror) -> bool:
        return True

    def resolve_placement(self, ctx: Any) -> Any:
        if not ((mirror := mirror_showing(ctx.dataset)) and self.is_offered(mirror)):
            return None
        button = types.Button(label=self.label, icon=self.icon, prompt=self.resolve_input(ctx) is not None)
        return types.Placement(self.place, button)


class Decision(RunOperator):
    done: ClassVar[str]
    #: Whether it finishes with an opened sample, so that the next one opens.
    moves_on: ClassVar[bool] = True

    def act(self, ctx: Any, entries: SampleEntries) -> None:
        raise NotImplementedError

    def samples(self, ctx: Any) -> list[str]:
        return _chosen(ctx)

    def execute(self, ctx: Any) -> None:
        if not ((mirror := mirror_showing(ctx.dataset)) and (ids := list(map(ObjectId, self.samples(ctx))))):
            ctx.ops.notify(NOTHING_CHOSEN, variant="warning")
            return
        mirror.sync(partial(self.act, ctx), ids)
        ctx.ops.notify(f"{self.done} {plural(len(ids), 'sample')}.", variant="success")
        ctx.ops.clear_selected_samples()
        ctx.ops.clear_selected_labels()
        samples = stringify(list(mirror.dataset._sample_collection.find({"_id": {"$in": ids}})))
        ctx.trigger("augforge/update_samples", {"samples": samples, "next": bool(ctx.current_sample and self.moves_on)})
        if not ctx.current_sample:
            ctx.ops.reload_samples()


class Accept(Decision):
    name, label, done, icon = "accept", "Accept", "Accepted", "check"
    about = "Their labels are right. A model-labelled frame becomes a real training image."

    def act(self, ctx: Any, entries: SampleEntries) -> None:
        entries.accept()


class AddDoubtful(Decision):
    name, label, done, icon = "add_doubtful", "Add doubtful boxes", "Added the doubtful boxes of", "library_add"
    about = "Turn the selected doubtful boxes into real ones, or all those of the samples."
    moves_on = False

    def is_offered(self, mirror: Mirror) -> bool:
        return bool(mirror.dataset.has_field(DOUBTFUL))

    def execute(self, ctx: Any) -> None:
        if ctx.current_sample and "edited" not in ctx.params:
            ctx.trigger("augforge/with_edited_box", {"operator": self.uri, "field": DOUBTFUL})
        else:
            super().execute(ctx)

    def act(self, ctx: Any, entries: SampleEntries) -> None:
        edited = ctx.params.get("edited")
        entries.add_doubtful({edited} if edited else {each["label_id"] for each in ctx.selected_labels})

    def samples(self, ctx: Any) -> list[str]:
        return list({each["sample_id"] for each in ctx.selected_labels}) or _chosen(ctx)


class Reject(Decision):
    name, label, done, icon = "reject", "Reject", "Rejected", "block"
    about = "Leave them out of exports and checks."

    def act(self, ctx: Any, entries: SampleEntries) -> None:
        entries.reject()


class Restore(Decision):
    name, label, done, icon = "restore", "Restore", "Restored", "undo"
    about = "Bring a rejected sample back. Give any other the labels that it had before review."
    moves_on = False

    def act(self, ctx: Any, entries: SampleEntries) -> None:
        entries.restore()


class PreviewBranch(RunOperator):
    name, label, icon = "preview_branch", "Preview a branch", "auto_fix_high"
    about = "Draw what one of the run's branches makes of the selected samples. Nothing is saved."

    def is_offered(self, mirror: Mirror) -> bool:
        return bool(branches_to_preview(mirror.run))

    def resolve_input(self, ctx: Any) -> Any:
        inputs, mirror = types.Object(), mirror_showing(ctx.dataset)
        names = branches_to_preview(mirror.run) if mirror else []
        inputs.enum("branch", names, required=True, default=next(iter(names), None), label="Branch")
        return types.Property(inputs, view=types.View(label=self.label))

    def execute(self, ctx: Any) -> dict[str, str]:
        if not ((mirror := mirror_showing(ctx.dataset)) and (ids := _chosen(ctx)[:MOST_PREVIEWED])):
            return {"message": NOTHING_CHOSEN}
        mirror.sync()
        rows = ctx.dataset.select(ids, ordered=True).values("row_id")
        try:
            sheet = preview_rows(StoredRun(mirror.run.path), ctx.params["branch"], rows)
        except AugforgeError as error:
            return {"message": str(error)}
        return {"sheet": f"data:image/jpeg;base64,{base64.b64encode(encode(np.asarray(sheet), False)).decode()}"}

    def resolve_output(self, ctx: Any) -> Any:
        outputs = types.Object()
        if "sheet" in ctx.results:
            outputs.str("sheet", view=types.ImageView(width="100%", alt="The preview"))
        else:
            outputs.str("message", label="No preview")
        return types.Property(outputs, view=types.View(label=self.label))


DECISIONS = Accept, Reject, Restore, AddDoubtful
# An operator has one button, so each decision has a twin for the opened sample.
TWINS = [type(each.__name__, (each,), {"name": f"{each.name}_opened", "place": IN_SAMPLE}) for each in DECISIONS]
OPERATORS: list[type[RunOperator]] = [*DECISIONS, PreviewBranch, *TWINS]


def register(plugin: Any) -> None:
    for operator in OPERATORS:
        plugin.register(operator)
